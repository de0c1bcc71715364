package schemas

import _ "embed" // for the directive below

// OpenAPI is openapi.yaml, which describes the hub's HTTP API. Unlike the other files it is not
// generated: tests hold the API's answers against it.
//
//go:embed openapi.yaml
var OpenAPI string
