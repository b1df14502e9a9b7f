"""From bytes or an object to tables, one file per format. What the columns mean is for `schema` to find."""
