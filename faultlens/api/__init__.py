"""Wires the parts together: one module for each public function."""
