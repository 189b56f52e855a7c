"""What each command does: it joins the translator to the toolchain."""
