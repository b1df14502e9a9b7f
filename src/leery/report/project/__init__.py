"""All of a project's models: a line for each, in the terminal, on one page and in a notice."""
