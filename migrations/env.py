"""Alembic's entry point. `clsi migrate` passes in a connection whose transaction keeps other writers out."""

from alembic import context

from clsi_server.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
