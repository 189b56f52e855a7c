"""Works out what `explain --distribute` says. No generated code depends on it."""
