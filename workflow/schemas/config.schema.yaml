$schema: "https://json-schema.org/draft/2020-12/schema"
description: Which analysis to run. Any other key is one of analysis.yaml, and is checked as such.
type: object
properties:
  example:
    type: [string, "null"]
  base_dir:
    type: string
  question:
    type: string
anyOf:
  - required: [example]
  - required: [name, type, question]
