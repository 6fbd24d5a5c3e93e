"""The SQL catalog: a data directory's only commit point. Each query takes a connection."""
