"""The call graph: values followed across files until they reach a call."""
