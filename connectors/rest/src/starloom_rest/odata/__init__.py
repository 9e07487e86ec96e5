"""OData version 4."""
