- id: faultlens
  name: faultlens check
  description: Lint Python files, with the rest of the project in view.
  entry: faultlens check
  language: python
  types: [python]
  require_serial: true  # it uses every core itself, and fixes in one file depend on the others
