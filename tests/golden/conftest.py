collect_ignore = ["rota"]  # a project to work on, with tests of its own
