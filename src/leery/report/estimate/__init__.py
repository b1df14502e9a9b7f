"""An estimate, and the rule for harm, as sentences and terminal text."""
