extends: [recommended]
telemetry: "off"
rules:
  # Every refusal is a problem document, which each operation declares as its default response.
  operation-4xx-response: "off"
  # The bodies of webhooks and of server-sent events have schemas that OpenAPI 3.0 cannot refer to.
  no-unused-components: "off"
  # A CloudEvent's attributes are required by name, and defined by the CloudEvents specification.
  no-required-schema-properties-undefined: "off"
  no-invalid-schema-examples: error
  no-invalid-media-type-examples: error
  no-invalid-parameter-examples: error
