version: "2"
run:
  timeout: 10m
  build-tags: [real, bench]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, nolintlint, revive, rowserrcheck, unconvert, unparam, usestdlibvars]
  settings:
    misspell:
      ignore-rules: [enrol]
  exclusions:
    presets: [std-error-handling, common-false-positives]
formatters:
  enable: [gofmt]
