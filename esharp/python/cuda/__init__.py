"""What is behind `esharp.cuda`. No compile imports it."""
