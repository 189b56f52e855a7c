"""`esharp profile`, and the profiles by which `explain`, `report` and the page rank sites."""
