version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usetesting
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
