package: gen
output: server.gen.go
generate:
  chi-server: true
  models: true
compatibility:
  always-prefix-enum-values: true
output-options:
  skip-prune: true
  name-normalizer: ToCamelCaseWithInitialisms
