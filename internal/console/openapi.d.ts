// The parts of an OpenAPI document that the API reference shows.

declare namespace OpenAPI {
  type Method = "get" | "put" | "post" | "patch" | "delete";

  /** A part that may stand for another, which `$ref` then points to. */
  interface Referring {
    $ref?: string;
  }

  interface Schema extends Referring {
    type?: string;
    description?: string;
    nullable?: boolean;
    enum?: string[];
    default?: unknown;
    example?: unknown;
    oneOf?: Schema[];
    allOf?: Schema[];
    items?: Schema;
    properties?: Record<string, Schema>;
    required?: string[];
    additionalProperties?: Schema;
  }

  interface Parameter extends Referring {
    name: string;
    in?: string;
    required?: boolean;
    description?: string;
    example?: string;
    schema?: Schema;
  }

  /** The body of a request or of an answer. */
  interface Body extends Referring {
    description?: string;
    content?: Record<string, { schema?: Schema; example?: unknown }>;
  }

  interface Operation {
    summary: string;
    description?: string;
    tags?: string[];
    security?: unknown[];
    parameters?: Parameter[];
    requestBody?: Body;
    responses: Record<string, Body>;
  }

  interface Document {
    info: { description: string };
    tags: { name: string; description?: string }[];
    paths: Record<string, Partial<Record<Method, Operation>> & { parameters?: Parameter[] }>;
    components: {
      schemas: Record<string, Schema>;
      parameters: Record<string, Parameter>;
      requestBodies: Record<string, Body>;
      responses: Record<string, Body>;
      securitySchemes: Record<string, { description: string }>;
    };
  }
}
