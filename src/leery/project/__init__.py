"""All of a team's models: leery.toml, the runs that judge them night after night, and notices."""
