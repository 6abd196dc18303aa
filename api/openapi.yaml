openapi: 3.0.3
info:
  title: Errata
  version: "1"
  license: {name: MIT, url: "https://opensource.org/license/mit"}
  description: |
    Event-time windowed aggregates that stay exact while the events behind them arrive late, get
    corrected or are withdrawn.

    Times come out as RFC 3339 in UTC with three decimals, and go in as the job's events' times do.
    Numbers come out with all their digits, so do not read them as floats if you need them exact.
    A write is answered once it is on disk. An error is an RFC 9457 problem document with a stable
    `code`. A query parameter that a route does not have is refused, unless it starts with `_`.
    Answers may gain fields.
servers:
  - url: /
security: [{}, {token: []}]
tags:
  - {name: jobs, description: "Create, inspect and delete jobs."}
  - {name: writing, description: Change events and move the watermark.}
  - {name: reading, description: "Rows, events and the changelog."}
  - {name: tokens, description: Issue and revoke tokens.}
  - {name: server, description: Health and metrics.}
paths:
  /healthz:
    get:
      operationId: getHealth
      security: []
      tags: [server]
      summary: Whether the process answers
      responses:
        "200": {$ref: "#/components/responses/Health"}
  /readyz:
    get:
      operationId: getReadiness
      security: []
      tags: [server]
      summary: Whether the jobs are recovered
      description: Until they are, this gives 503, and a request waits for its job. A node of a cluster also gives 503 while it is cut off from NATS, or stopping.
      responses:
        "200": {$ref: "#/components/responses/Health"}
        default: {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      operationId: getMetrics
      tags: [server]
      summary: Prometheus metrics
      responses:
        "200":
          description: The Prometheus text format.
          content:
            text/plain:
              schema: {type: string}
              example: |
                errata_events_total{job="visits",outcome="inserted"} 3
        default: {$ref: "#/components/responses/Problem"}
  /openapi.yaml:
    get:
      operationId: getOpenAPI
      security: []
      tags: [server]
      summary: This document
      responses:
        "200":
          description: The contract.
          content:
            application/yaml: {}

  /v1/tokens:
    post:
      operationId: createToken
      tags: [tokens]
      summary: Issue a token
      description: |
        Needs `admin` on all of the new token's jobs. The token ends when it expires, or when it or the one that issued it is revoked.
        The answer has its secret, which the server does not keep. A live token's name is 409 `token_exists`.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TokenRequest"}
      responses:
        "201":
          description: The token is on disk.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Token"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listTokens
      tags: [tokens]
      summary: List the issued tokens by name
      description: Those that are live, and whose jobs the caller has `admin` on.
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: A page of tokens, without their secrets.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TokenList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/tokens/self:
    get:
      operationId: getOwnToken
      tags: [tokens]
      summary: What the caller may do
      responses:
        "200":
          description: The request's token. On a server that needs none, its name is empty.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Token"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/tokens/{name}:
    parameters:
      - {name: name, in: path, required: true, description: The token's name., schema: {type: string}, example: c7-usage-page}
    delete:
      operationId: revokeToken
      tags: [tokens]
      summary: Revoke a token
      description: Within a second, on every node, it and all tokens that were issued with it are refused, and their streams end.
      responses:
        "204": {description: The token is revoked.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/preview:
    post:
      operationId: preview
      tags: [jobs]
      summary: Try a spec on the start of a file, and create nothing
      description: Without a `spec`, the answer has the file's columns. The body is at most 1 MiB.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/PreviewRequest"}
      responses:
        "200":
          description: What the file has, or what a new job would make of it.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Preview"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs:
    get:
      operationId: listJobs
      tags: [jobs]
      summary: List the token's jobs by name
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: A page of jobs.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/JobList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}:
    parameters:
      - $ref: "#/components/parameters/JobName"
    put:
      operationId: createJob
      tags: [jobs]
      summary: Create a job
      description: |
        Safe to repeat. If the job exists with a spec that means something else, the answer is 409
        `job_exists`, with the settings in `differences`. An unknown or inapplicable setting is refused
        by name, as `invalid_spec`.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Spec"}
      responses:
        "200": {$ref: "#/components/responses/Job"}
        "201": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: getJob
      tags: [jobs]
      summary: Read a job's spec and status
      responses:
        "200":
          description: The job.
          headers:
            Errata-Position:
              description: The position of the job's `version`.
              schema: {$ref: "#/components/schemas/Position"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: patchJob
      tags: [jobs]
      summary: Change the settings that no row depends on
      description: |
        A JSON merge patch of the spec, in which null removes a setting. Only `retention`, `row_retention`, `restate`, `sinks`,
        an input's `table` and a watermark's `idle`, `max_future` and `max_jump` can change; any other change is `invalid_spec`,
        and needs `/migrate`. Setting `restate` in a job that has final rows starts a migration, which the answer waits up to
        ten seconds for.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: true, x-go-type: json.RawMessage}
            example: {retention: 90d}
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteJob
      tags: [jobs]
      summary: Delete a job and its data
      description: If another job has an input from it, the answer is 409 `job_in_use`.
      responses:
        "204": {description: The job is gone and its disk space is free.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/fork:
    parameters:
      - $ref: "#/components/parameters/JobName"
    post:
      operationId: forkJob
      tags: [jobs]
      summary: Replay the job's writes so far into a new job, under another spec
      description: |
        Lines that were refused are replayed too. The answer waits up to two seconds for the replay;
        after that, `fork` in the new job's status shows the progress. Until it is done, the new job
        answers writes with 503. A repeat of the request gives 200. If the new spec refuses changes that
        the source accepted, the status counts them in `fork.lost_changes`, and has `warnings`.

        With `"start": "current"` the new job is instead a migrated copy, and the answer waits until it is whole.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Fork"}
      responses:
        "200": {$ref: "#/components/responses/Job"}
        "201": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/migrate:
    parameters:
      - $ref: "#/components/parameters/JobName"
    post:
      operationId: migrateJob
      tags: [jobs]
      summary: Give the job another spec, while writes go on
      description: |
        All rows are computed again from each ID's last put, filtered ones included, and none is late. `task` in the job's
        status shows the progress. Readers of the changelog then get a reset. While a task runs, another is 409 `task_running`.
      parameters:
        - $ref: "#/components/parameters/TaskDryRun"
        - $ref: "#/components/parameters/Reason"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Migration"}
      responses:
        "200":
          description: What the migration would do.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/MigrationPreview"}
        "202": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/erase:
    parameters:
      - $ref: "#/components/parameters/JobName"
    post:
      operationId: eraseEvents
      tags: [jobs]
      summary: Remove events from all rows and all history, for good
      description: It needs a `reason`, and reaches the jobs that read this one. `task` in the job's status shows the progress.
      parameters:
        - $ref: "#/components/parameters/TaskDryRun"
        - $ref: "#/components/parameters/Reason"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Erasure"}
      responses:
        "200":
          description: What the erasure would do.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ErasurePreview"}
        "202": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/task:
    parameters:
      - $ref: "#/components/parameters/JobName"
    delete:
      operationId: cancelTask
      tags: [jobs]
      summary: Cancel the migration or the erasure that is running
      description: |
        The task is then `failed`, and has changed nothing. If it had already taken effect, it is `done`. With none running,
        the answer is 404 `not_found`.
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/source/pause:
    parameters:
      - $ref: "#/components/parameters/JobName"
    post:
      operationId: pauseSource
      tags: [jobs]
      summary: Stop an input from reading its source or its upstream job
      description: Once this has answered, the input takes nothing more until it is resumed, also after a restart.
      parameters:
        - $ref: "#/components/parameters/InputName"
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/source/resume:
    parameters:
      - $ref: "#/components/parameters/JobName"
    post:
      operationId: resumeSource
      tags: [jobs]
      summary: Have an input go on after a pause, a failure or a gap
      description: A source that has stopped at a gap looks again, and stops again if the gap is still there.
      parameters:
        - $ref: "#/components/parameters/InputName"
        - name: skip_gap
          in: query
          description: Do without the records that are gone upstream. A table is copied again, also if there is no gap.
          schema: {type: boolean}
        - $ref: "#/components/parameters/Reason"
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/sinks/{sink}/pause:
    parameters:
      - $ref: "#/components/parameters/JobName"
      - $ref: "#/components/parameters/SinkNumber"
    post:
      operationId: pauseSink
      tags: [jobs]
      summary: Stop the deliveries to a sink
      description: Once this has answered, nothing more is sent until the sink is resumed, also after a restart.
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/sinks/{sink}/resume:
    parameters:
      - $ref: "#/components/parameters/JobName"
      - $ref: "#/components/parameters/SinkNumber"
    post:
      operationId: resumeSink
      tags: [jobs]
      summary: Have a sink go on after a pause or a failure
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/export:
    parameters:
      - $ref: "#/components/parameters/JobName"
    get:
      operationId: exportJob
      tags: [jobs]
      summary: Stream the whole job, as of its latest version
      description: Writes go on meanwhile.
      parameters:
        - name: sinks
          in: query
          description: Keep the sinks, with their secrets and the places that they have reached. It needs the right `admin`.
          schema: {type: boolean, default: false}
        - name: audit
          in: query
          description: With false, each commit's `at`, `by` and `reason` are left out, so that the same history gives the same bytes.
          schema: {type: boolean, default: true}
      responses:
        "200":
          description: The export. If the server fails on the way, it breaks the connection.
          headers:
            Errata-Version:
              description: The version that the export is of.
              schema: {type: integer, format: uint64}
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/import:
    parameters:
      - $ref: "#/components/parameters/JobName"
    put:
      operationId: importJob
      tags: [jobs]
      summary: Create a job from an export
      description: |
        The body has no limit on its size, and may be gzip or zstd. One that is cut short or altered is
        400 `invalid_request` and creates nothing. If the name is taken, the answer is 409 `job_exists`.
      parameters:
        - name: sinks
          in: query
          description: Keep the sinks of an export that has them, which then go on from where they were.
          schema: {type: boolean, default: false}
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema: {type: string, format: binary}
      responses:
        "201": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/checkpoint:
    parameters:
      - $ref: "#/components/parameters/JobName"
    post:
      operationId: takeCheckpoint
      tags: [jobs]
      summary: Take a checkpoint now
      description: Checkpoints also happen by themselves. They shorten a restart, and take no version.
      responses:
        "200":
          description: The checkpoint is on disk.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Checkpoint"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs/{job}/events:
    parameters:
      - $ref: "#/components/parameters/JobName"
    post:
      operationId: postEvents
      tags: [writing]
      summary: Put and retract events
      description: |
        Each line stands alone and sees the lines before it. Lines that are late, too far in the
        future or retract an unknown ID go to the refused list, and the others commit together. A
        malformed or invalid line fails the whole request, unless `on_invalid` is `skip`.

        The body is one object, an array, NDJSON, or CSV or TSV with a header, and at most 64 MiB once
        decompressed. `Content-Encoding` may be `gzip` or `zstd`. If `Content-Type` names neither JSON
        nor a table, the body's start decides. Its `charset` is honoured.

        An input with a `format` takes Debezium's change events, or CloudEvents in structured, batched
        or binary mode. In binary mode the attributes are `ce-` headers, and the body is of any type.
      parameters:
        - $ref: "#/components/parameters/InputName"
        - name: on_invalid
          in: query
          description: With `skip`, invalid lines go to the refused list.
          schema: {type: string, enum: [fail, skip], default: fail}
        - name: decimal
          in: query
          description: The decimal mark of this request's table, in place of the input's `decimal`.
          schema: {type: string, pattern: "^[.,]$"}
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/MaxChanges"
        - $ref: "#/components/parameters/Reason"
        - $ref: "#/components/parameters/Restate"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              x-go-type: json.RawMessage
              oneOf:
                - $ref: "#/components/schemas/EventBody"
                - {type: array, items: {$ref: "#/components/schemas/EventBody"}}
            example: {id: a, time: "2024-01-31T09:30:00Z", user: ada, amount: 12.5}
          application/x-ndjson:
            schema: {type: string}
            example: |
              {"id": "a", "time": "2024-01-31T09:30:00Z", "user": "ada", "amount": 12.5}
              {"_op": "retract", "id": "b"}
          text/csv:
            schema: {type: string}
            example: |
              id,time,user,amount
              a,2024-01-31 09:30,ada,12.5
          text/tab-separated-values:
            schema: {type: string}
          application/cloudevents+json:
            schema: {type: object, additionalProperties: true, x-go-type: json.RawMessage, required: [specversion, id, source, type]}
          application/cloudevents-batch+json:
            schema: {type: array, x-go-type: json.RawMessage, items: {type: object, additionalProperties: true}}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listEvents
      tags: [reading]
      summary: List the active events by time and ID
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {$ref: "#/components/responses/Events"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/events/{id}:
    parameters:
      - $ref: "#/components/parameters/JobName"
      - $ref: "#/components/parameters/EventID"
    get:
      operationId: getEvent
      tags: [reading]
      summary: Read one event, sealed or not
      parameters:
        - $ref: "#/components/parameters/InputName"
      responses:
        "200":
          description: The event.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Event"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: retractEvent
      tags: [writing]
      summary: Retract one event
      description: A transaction of one retraction, so it fails with 409 `late` or `unknown_event`.
      parameters:
        - $ref: "#/components/parameters/InputName"
        - name: revision
          in: query
          description: For an input with revisions. Without it, the retraction always wins.
          schema: {type: string}
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/MaxChanges"
        - $ref: "#/components/parameters/Reason"
        - $ref: "#/components/parameters/Restate"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/transactions:
    parameters:
      - $ref: "#/components/parameters/JobName"
    post:
      operationId: postTransaction
      tags: [writing]
      summary: Make several changes, all or none
      description: |
        A transaction names each ID once and is judged on its net effect. One that is refused
        leaves no trace, and is answered with 409 `late`, `future`, `unknown_event` or
        `version_mismatch`. `input` is for the changes that name none.
      parameters:
        - $ref: "#/components/parameters/InputName"
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/MaxChanges"
        - $ref: "#/components/parameters/Reason"
        - $ref: "#/components/parameters/Restate"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Transaction"}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/amend:
    parameters:
      - $ref: "#/components/parameters/JobName"
    post:
      operationId: amend
      tags: [writing]
      summary: Change or retract all the events that match, in one commit
      description: |
        It is judged as a transaction is, but skips the test of revisions. Past 250,000 events it is 413 `too_large`.
      parameters:
        - $ref: "#/components/parameters/InputName"
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/MaxChanges"
        - $ref: "#/components/parameters/Reason"
        - $ref: "#/components/parameters/Restate"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Amendment"}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/watermark:
    parameters:
      - $ref: "#/components/parameters/JobName"
    post:
      operationId: advanceWatermark
      tags: [writing]
      summary: Move the watermark forward
      description: The same time again is fine. An earlier one is 409 `watermark_regression`.
      parameters:
        - $ref: "#/components/parameters/AdvancedInput"
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/MaxChanges"
        - $ref: "#/components/parameters/Reason"
        - $ref: "#/components/parameters/Restate"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {$ref: "#/components/requestBodies/Advance"}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/forget:
    parameters:
      - $ref: "#/components/parameters/JobName"
    post:
      operationId: forget
      tags: [writing]
      summary: Move the watermark forward, then seal
      description: Events whose windows are all final stop being active. They stay on disk, in their rows' members.
      parameters:
        - $ref: "#/components/parameters/AdvancedInput"
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/MaxChanges"
        - $ref: "#/components/parameters/Reason"
        - $ref: "#/components/parameters/Restate"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {$ref: "#/components/requestBodies/Advance"}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs/{job}/results:
    parameters:
      - $ref: "#/components/parameters/JobName"
    get:
      operationId: getResults
      tags: [reading]
      summary: Read rows, ordered by end, start and key
      description: |
        Every row is here, whatever `emit` is. All pages of one listing show one version. CSV and
        NDJSON stream all selected rows, with no `limit` or `cursor`. Gaps are filled first, then rows
        are filtered, and then ranked. With `where` or `top`, a page may be short and still have `next`.
      parameters:
        - $ref: "#/components/parameters/KeyPrefix"
        - name: from
          in: query
          description: Only rows that end after this time. It may be relative to the server's clock, as `-24h` or `now`.
          schema: {type: string}
          example: "2024-01-31T00:00:00Z"
        - name: to
          in: query
          description: Only rows that start before this time, which may be relative too.
          schema: {type: string}
        - name: phase
          in: query
          schema: {$ref: "#/components/schemas/Phase"}
        - name: where
          in: query
          description: An expression over the key's fields, `count`, `phase`, `start`, `end` and the aggregates.
          schema: {type: string}
        - name: order
          in: query
          description: |
            Orders the rows of each window by `count`, fields of the key or aggregates, each after a `-` for
            descending. Repeat it, or put commas between the names.
          schema: {type: array, items: {type: string}}
        - name: top
          in: query
          description: With `order`, only the first so many rows of each window.
          schema: {type: integer, minimum: 1}
        - name: fill
          in: query
          description: |
            Adds a row with `count` 0 for each window that a key lacks, from `from` to `to`, or else between its
            first and last rows. The row has the values of no events, or those of the key's previous row.
          schema: {type: string, enum: [empty, previous]}
        - name: newest_first
          in: query
          description: List the rows that end last first. Those of one end keep their order. It cannot go with `fill`.
          schema: {type: boolean, default: false}
        - name: tz
          in: query
          description: The time zone that `start` and `end` are written in, such as `Europe/Berlin`.
          schema: {type: string}
        - $ref: "#/components/parameters/AsOf"
        - $ref: "#/components/parameters/AsOfTime"
        - name: format
          in: query
          description: Overrides the `Accept` header.
          schema: {type: string, enum: [json, ndjson, csv]}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The rows.
          headers:
            Errata-Version:
              description: The version that the rows are of.
              schema: {type: integer, format: uint64}
            Errata-Position:
              description: The position of that version. The changelog goes on `after` it.
              schema: {$ref: "#/components/schemas/Position"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Results"}
            application/x-ndjson:
              schema: {type: string, description: A Row on each line.}
            text/csv:
              schema: {type: string}
              example: |
                user,start,end,phase,count,total
                ada,2024-01-31T09:00:00.000Z,2024-01-31T10:00:00.000Z,open,1,12.5
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/members:
    parameters:
      - $ref: "#/components/parameters/JobName"
    get:
      operationId: getMembers
      tags: [reading]
      summary: List a row's events by time and ID, sealed ones too
      description: In a join, they are the events on both sides of the row's pairs, each once. If there is no such row, the answer is 404 `not_found`.
      parameters:
        - $ref: "#/components/parameters/Key"
        - {name: start, in: query, required: true, schema: {type: string}, example: "2024-01-31T09:00:00Z"}
        - {name: end, in: query, required: true, schema: {type: string}, example: "2024-01-31T10:00:00Z"}
        - $ref: "#/components/parameters/AsOf"
        - $ref: "#/components/parameters/AsOfTime"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {$ref: "#/components/responses/Events"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/events/{id}/history:
    parameters:
      - $ref: "#/components/parameters/JobName"
      - $ref: "#/components/parameters/EventID"
    get:
      operationId: getEventHistory
      tags: [reading]
      summary: List the accepted changes to one event, oldest first
      parameters:
        - $ref: "#/components/parameters/InputName"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: A page of changes.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventHistory"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/history:
    parameters:
      - $ref: "#/components/parameters/JobName"
    get:
      operationId: getRowHistory
      tags: [reading]
      summary: List the emitted changes to a key's rows within a span, oldest first
      parameters:
        - $ref: "#/components/parameters/KeyPrefix"
        - {name: start, in: query, description: Only rows that start at or after this time., schema: {type: string}}
        - {name: end, in: query, description: Only rows that end at or before this time., schema: {type: string}}
        - $ref: "#/components/parameters/AsOf"
        - {name: newest_first, in: query, description: List the latest version first. The changes of one version keep their order., schema: {type: boolean, default: false}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: A page of changes.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/RowHistory"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/query:
    parameters:
      - $ref: "#/components/parameters/JobName"
    post:
      operationId: query
      tags: [reading]
      summary: Compute any aggregates over any range of time, sealed events included
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Query"}
      responses:
        "200":
          description: One row for each group that has events, by key.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/QueryResult"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/lateness:
    parameters:
      - $ref: "#/components/parameters/JobName"
    get:
      operationId: probeLateness
      tags: [reading]
      summary: Ask whether a new event would be accepted
      description: In a join, the input is by default the left one.
      parameters:
        - $ref: "#/components/parameters/InputName"
        - {name: time, in: query, required: true, schema: {type: string}, example: "2024-01-31T09:30:00Z"}
        - name: key
          in: query
          description: Once for each part of the key. Parts left out are empty. Only sessions and asof joins depend on it.
          schema: {type: array, items: {type: string}}
      responses:
        "200":
          description: The answer, as of now.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Lateness"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/refused:
    parameters:
      - $ref: "#/components/parameters/JobName"
    get:
      operationId: listRefused
      tags: [reading]
      summary: List the lines that batches had refused, oldest first
      parameters:
        - {name: code, in: query, description: Only lines with this code., schema: {type: string}}
        - {name: search, in: query, description: "Only lines whose `id`, `detail` or `place` has this text.", schema: {type: string}}
        - {name: newest_first, in: query, schema: {type: boolean, default: false}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: A page of refused lines.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/RefusedList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/jobs/{job}/changelog:
    parameters:
      - $ref: "#/components/parameters/JobName"
    get:
      operationId: getChangelog
      tags: [reading]
      summary: Follow the changes, as server-sent events or in pages
      description: |
        Each commit is its `change` events (a Change each) and then one `commit` event (a
        CommitMarker), the only one with an `id`. Apply the changes when the marker arrives, and
        drop those of a commit whose marker never did.

        A cursor that cannot be served gets a `reset` event (a Reset) and then a snapshot; as a
        page it gets 410 `cursor_expired`. A comment is sent every 15 seconds.

        Resume with a whole position: a commit's `id`, or the `position` of a page or of the results.
        A stream that starts without a snapshot names the position that it follows in the header
        `Errata-Position`.
      parameters:
        - name: after
          in: query
          description: Start after this position, by default from the first. A bare version is taken too, and cannot notice a replaced job.
          schema: {type: string}
          example: 7@c41f09e2
        - name: Last-Event-ID
          in: header
          description: The same, and it wins over `after` and `snapshot`.
          schema: {type: string}
        - name: access_token
          in: query
          description: The token, for clients that cannot send headers.
          schema: {type: string}
        - name: snapshot
          in: query
          description: Begin with the current emitted rows, as inserts, and go on from their version. Streams only.
          schema: {type: boolean, default: false}
        - $ref: "#/components/parameters/KeyPrefix"
        - name: format
          in: query
          schema: {type: string, enum: [sse, json], default: sse}
        - $ref: "#/components/parameters/MaxChanges"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The stream, or a page of whole commits.
          content:
            text/event-stream:
              schema: {type: string}
              example: |
                retry: 1000

                event: change
                data: {"op":"insert","before":null,"after":{"key":["ada"],"start":"2024-01-31T09:00:00.000Z","end":"2024-01-31T10:00:00.000Z","phase":"open","count":1,"values":{"total":12.5}},"cause":["a"]}

                event: commit
                id: 1@c41f09e2
                data: {"version":1,"watermark":null,"changes":1,"at":"2024-01-31T09:12:44.180Z","by":null,"reason":null}
            application/json:
              schema: {$ref: "#/components/schemas/ChangelogPage"}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: Needed if the server was started with any token. A token has some of the rights `read`, `write`, `restate` and `admin` on some jobs. One with a `key` reads only that key.
  parameters:
    JobName:
      name: job
      in: path
      required: true
      schema: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"}
      example: visits
    SinkNumber:
      name: sink
      in: path
      required: true
      description: The sink's place in the spec's list, from 0.
      schema: {type: integer, minimum: 0}
    EventID:
      name: id
      in: path
      required: true
      description: |
        Percent-encoded. An ID of several fields is the JSON array of their texts. Where inputs have
        names, give `input`, or write `input:id`.
      schema: {type: string}
    InputName:
      name: input
      in: query
      description: One of the job's `inputs`. A write needs it if there are several.
      schema: {type: string}
    AdvancedInput:
      name: input
      in: query
      description: The input to move, unless the body names one. By default, all that are not from a job.
      schema: {type: string}
    Limit:
      name: limit
      in: query
      description: The most items on a page. A page of very large items may end sooner, with `next`.
      schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}
    Cursor:
      name: cursor
      in: query
      description: The `next` of the page before. Send the other parameters again with it.
      schema: {type: string}
    Key:
      name: key
      in: query
      description: Once for each part of the key.
      schema: {type: array, items: {type: string}}
    KeyPrefix:
      name: key
      in: query
      description: Once for each part of the key. Fewer parts match as a prefix.
      schema: {type: array, items: {type: string}}
    AsOf:
      name: as_of
      in: query
      description: Read this version instead of the latest.
      schema: {type: integer, format: uint64, minimum: 0}
    AsOfTime:
      name: as_of_time
      in: query
      description: Instead of `as_of`, read the last version that was committed at or before this time.
      schema: {type: string}
    Reason:
      name: reason
      in: query
      description: Why the write is made, in up to 1,024 bytes. It is kept with the commit.
      schema: {type: string}
    Restate:
      name: restate
      in: query
      description: |
        Let the write change final rows. It needs a `reason`, a job whose spec has `restate` and, if there are
        tokens, the right `restate`.
      schema: {type: boolean, default: false}
    DryRun:
      name: dry_run
      in: query
      description: Give the receipt and the `changes` that the write would make, and commit nothing.
      schema: {type: boolean, default: false}
    MaxChanges:
      name: max_changes
      in: query
      description: List only the first so many changes of a dry run, or of each commit on a page of the changelog.
      schema: {type: integer, format: uint64, minimum: 0}
    TaskDryRun:
      name: dry_run
      in: query
      description: Answer with what the task would do, once that has been worked out, and change nothing.
      schema: {type: boolean, default: false}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: |
        Up to 1,024 bytes, quoted or bare. A repeat of the request gets the first receipt, with
        `duplicate`, and takes no version. Another request with the key gets 422 `idempotency_conflict`.
      schema: {type: string}

  requestBodies:
    Advance:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Advance"}

  responses:
    Health:
      description: All is well.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Health"}
    Job:
      description: The job.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Job"}
    Receipt:
      description: The write is on disk.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Receipt"}
    Events:
      description: A page of events.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/EventList"}
    Problem:
      description: |
        | status | code |
        | --- | --- |
        | 400 | `invalid_spec`, `invalid_event`, `invalid_request` |
        | 401 | `unauthorized` |
        | 403 | `forbidden` |
        | 404 | `unknown_job`, `not_found` |
        | 405 | `method_not_allowed` |
        | 408 | `timeout` |
        | 409 | `late`, `future`, `unknown_event`, `watermark_regression`, `version_mismatch`, `job_exists`, `job_in_use`, `task_running`, `token_exists` |
        | 410 | `cursor_expired` |
        | 413 | `too_large` |
        | 422 | `idempotency_conflict` |
        | 429 | `overloaded`, with `Retry-After` |
        | 500 | `internal` |
        | 503 | `unavailable`, with `Retry-After` |
        | 507 | `storage_full` |
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

  schemas:
    Time:
      type: string
      description: RFC 3339 in UTC, with three decimals.
      example: "2024-01-31T09:00:00.000Z"
    CommitTime:
      type: string
      nullable: true
      description: The server's clock at the commit. Null in a snapshot, and if the commit has expired or was imported without it.
      example: "2024-01-31T09:00:00.000Z"
    Restated:
      type: boolean
      description: True if the commit changed a final row, and otherwise absent.
    CommitAuthor:
      type: string
      nullable: true
      description: The name of the token that the write came with.
      example: write
    CommitReason:
      type: string
      nullable: true
      description: The write's `reason`.
      example: refund for ticket 812
    Watermark:
      type: string
      nullable: true
      description: A time, or null before the job has a watermark.
      example: "2024-01-31T09:00:00.000Z"
    Duration:
      type: string
      description: In `ms`, `s`, `m`, `h` and `d` (24 hours).
      example: 1h30m
    Version:
      type: integer
      format: uint64
      description: Each accepted write takes the next, from 1.
      example: 7
    Position:
      type: string
      description: |
        A version and the job's incarnation, as `VERSION@INCARNATION`. A job that is created again or
        imported has another incarnation, so a reader that resumes with a position notices.
      example: 7@c41f09e2
    Warnings:
      type: array
      description: Likely mistakes, in words, each with its remedy. Absent if there are none.
      x-go-type-skip-optional-pointer: true
      items: {type: string}
    Next:
      type: string
      description: The `cursor` for the next page. Absent on the last.
    Phase:
      type: string
      enum: [open, closing, final]
    Health:
      type: object
      required: [status]
      properties:
        status: {type: string, example: ok}

    # The settings of a spec give their defaults in words. With `default`, openapi-typescript
    # would make each of them required.
    Spec:
      type: object
      description: What a job computes. It is shown as it was written, less its sinks' secrets.
      x-go-type: json.RawMessage
      additionalProperties: false
      properties:
        input: {$ref: "#/components/schemas/Input"}
        inputs:
          type: object
          description: Instead of `input`, by name. Their keys must have the same length.
          minProperties: 1
          maxProperties: 32
          additionalProperties: {$ref: "#/components/schemas/Input"}
        join: {$ref: "#/components/schemas/Join"}
        sinks: {type: array, maxItems: 8, items: {$ref: "#/components/schemas/Sink"}}
        window: {$ref: "#/components/schemas/Window"}
        lateness: {type: string, example: 6h, description: "A duration, or `forever` for rows that never become final."}
        retention: {$ref: "#/components/schemas/Duration"}
        row_retention: {type: string, description: "A duration of at least `retention`, or `forever`: how long final rows are kept without their events.", example: 3650d}
        trigger: {$ref: "#/components/schemas/Trigger"}
        emit:
          type: string
          enum: [all, fired, final]
          description: Which rows the changelog carries, by default `all`. `fired` is the closing and final ones.
        restate: {type: boolean, description: Whether a write with `restate` may change final rows. By default false.}
        cleanup:
          type: string
          enum: [auto, manual]
          description: Whether events are sealed as the watermark moves (`auto`, the default), or only by `forget`.
        timezone: {type: string, description: "The IANA zone of calendars and of times that name none, by default `UTC`."}
        aggregates:
          type: object
          maxProperties: 100
          additionalProperties: {$ref: "#/components/schemas/Aggregate"}
      example:
        input: {key: [user], watermark: {delay: 1m}}
        window: {type: tumbling, size: 1h}
        lateness: 6h
        aggregates: {total: {fn: sum, field: amount}}
    Input:
      type: object
      description: How events are read. In a field's name, `a.b` reaches into a nested object.
      additionalProperties: false
      properties:
        from:
          type: string
          description: A job whose emitted rows are the events. Such an input takes only `key`, `where`, `map` and `each`.
        source: {$ref: "#/components/schemas/Source"}
        format:
          type: string
          enum: [plain, cloudevents, debezium]
          description: |
            The envelope that events are posted in, by default `plain`. Unless `id` says otherwise, the ID
            of a CloudEvent is its `source` and `id`, and that of a Debezium change is the column `id`.
        table: {type: string, description: "With the format `debezium`, the table whose changes the input takes, such as `public.orders`. A `*` stands for any text. Changes of other tables are skipped."}
        "null":
          description: The text, or the texts, that mean null in CSV and TSV.
          x-go-type: json.RawMessage
          oneOf: [{type: string}, {type: array, items: {type: string}}]
        decimal:
          type: string
          pattern: "^[.,]$"
          description: The decimal mark of numbers in CSV and TSV. Without it, one that is ambiguous is refused.
        id:
          description: |
            The field, or list of fields, that every event's ID is read from. With null, the server
            assigns all IDs. If left out, `id` is used where present and one is assigned where not.
          x-go-type: json.RawMessage
          oneOf: [{type: string, nullable: true}, {type: array, items: {type: string}}]
        time: {type: string, description: "The field of the event's time, by default `time`."}
        time_unit:
          type: string
          enum: [auto, s, ms, us, ns, spreadsheet]
          description: Of times that are numbers, by default `auto`. `spreadsheet` is days since 30 December 1899, in the job's timezone.
        time_format:
          type: string
          description: The strftime format of times that are in no form known without one.
          example: "%d/%m/%Y %H:%M"
        key:
          description: The fields that rows are grouped by.
          x-go-type: json.RawMessage
          oneOf: [{type: string}, {type: array, items: {type: string}}]
        revision: {type: string, description: "A field, holding a number or a time, that orders the changes to one ID."}
        where: {$ref: "#/components/schemas/Expression"}
        map:
          type: object
          description: Fields to add or override.
          maxProperties: 100
          additionalProperties: {$ref: "#/components/schemas/Expression"}
        each: {$ref: "#/components/schemas/Expression"}
        on_repeat:
          type: string
          enum: [replace, ignore]
          description: With `ignore`, a batch's put of an ID that has an event changes nothing.
        time_default:
          type: string
          enum: [arrival]
          description: Gives an event without a time that of its arrival.
        watermark:
          type: object
          description: With `delay`, the watermark follows the events. The other settings need it.
          additionalProperties: false
          properties:
            delay: {$ref: "#/components/schemas/Duration"}
            idle: {$ref: "#/components/schemas/Duration"}
            max_future: {$ref: "#/components/schemas/Duration"}
            max_jump: {$ref: "#/components/schemas/Duration"}
    Source:
      type: object
      description: A table, a topic or a stream that the events are read from, each record exactly once.
      additionalProperties: false
      required: [type, connection]
      properties:
        type: {type: string, x-extensible-enum: [postgres, kafka, jetstream]}
        connection: {type: string, description: "A name that the server was given with `--connection`."}
        table: {type: string, description: "For `postgres`, such as `public.orders`. The ID defaults to its primary key."}
        topic: {type: string, description: For `kafka`.}
        stream: {type: string, description: For `jetstream`.}
        subject: {type: string, description: "Selects the messages of a stream, such as `orders.>`."}
        start: {type: string, description: "Where a topic or a stream is first read: `earliest`, which is the default, `latest` or a time."}
        restate: {type: boolean, description: "Whether late records restate final rows. It needs the job's `restate`."}
    Join:
      type: object
      description: Pairs two inputs on their keys. A pair has the fields of both under their inputs' names.
      additionalProperties: false
      required: [left, right]
      properties:
        type: {type: string, enum: [inner, left, asof], description: By default `inner`.}
        left: {type: string}
        right: {type: string}
        before: {$ref: "#/components/schemas/Duration"}
        after: {$ref: "#/components/schemas/Duration"}
        where: {$ref: "#/components/schemas/Expression"}
        map: {type: object, maxProperties: 100, additionalProperties: {$ref: "#/components/schemas/Expression"}}
        key:
          description: The fields of a pair that rows are grouped by. By default, the left event's key.
          x-go-type: json.RawMessage
          oneOf: [{type: string}, {type: array, items: {type: string}}]
      example: {type: left, left: orders, right: payments, after: 1h}
    Sink:
      type: object
      description: |
        A webhook is sent each commit as a Delivery, in order and at least once. A table is kept equal to the emitted rows,
        and a topic gets a record for each change, both exactly once. Those take `where`, and a topic also `max_bytes`.
      additionalProperties: false
      properties:
        type: {type: string, enum: [webhook, postgres, kafka], description: By default `webhook`.}
        connection: {type: string, description: "For a table or a topic: a name that the server was given with `--connection`."}
        table: {type: string, description: "For `postgres`. It is created if it is missing."}
        topic: {type: string, description: "For `kafka`. It is created if it is missing."}
        url: {type: string, description: "A webhook needs one. Its host must be allowed by `--allow-sink-host`."}
        secret: {type: string, description: "For a Standard Webhooks signature: `whsec_` and base64, or any text. It is never shown."}
        headers:
          type: object
          description: Headers to send with each request. Their values are never shown.
          additionalProperties: {type: string}
        max_bytes: {type: integer, description: "The most bytes in a request's body. A larger commit is sent in numbered parts. For a topic, the most in a record."}
        where: {$ref: "#/components/schemas/Expression"}
        skip_empty: {type: boolean, description: Whether to leave out the commits that have no changes to send.}
    Delivery:
      type: object
      description: The body that a webhook is sent.
      required: [job, version, at, by, reason, watermark, changes]
      properties:
        job: {type: string}
        version: {$ref: "#/components/schemas/Version"}
        at: {$ref: "#/components/schemas/CommitTime"}
        by: {$ref: "#/components/schemas/CommitAuthor"}
        reason: {$ref: "#/components/schemas/CommitReason"}
        restated: {$ref: "#/components/schemas/Restated"}
        watermark: {$ref: "#/components/schemas/Watermark"}
        changes: {$ref: "#/components/schemas/Changes"}
        snapshot: {type: boolean, description: "True if the changes are all the rows, since retention has deleted the versions before."}
        part: {type: integer, description: "With `max_bytes`, which part of the commit this is, from 1."}
        parts: {type: integer, description: How many parts the commit has. Absent if it is whole.}
    Expression:
      description: In expr-lang's syntax, with exact arithmetic; at most 4 KiB. JSON that is not a string stands for itself.
      x-go-type: json.RawMessage
      example: status != 'test'
    Window:
      type: object
      description: |
        `tumbling` takes `size` and `offset`; `sliding` also `slide`; `cumulating` also `step`.
        `session` takes `gap` and `cut`, and `calendar` takes `unit`, `every`, `slide`, `anchor`,
        `anchor_field` and `timezone_field`. All but `session` take `carry`. In a job with no window, each
        event is a row.
      additionalProperties: false
      required: [type]
      properties:
        type: {type: string, enum: [tumbling, sliding, session, cumulating, calendar]}
        size: {$ref: "#/components/schemas/Duration"}
        slide:
          type: string
          description: |
            From one start to the next. It is a duration, or in a calendar a number of units, such as `"1"`. The
            server also takes that number without quotes, and answers with them.
          example: 5m
        offset: {$ref: "#/components/schemas/Duration"}
        step: {$ref: "#/components/schemas/Duration"}
        gap: {$ref: "#/components/schemas/Duration"}
        cut: {type: string, description: A duration or a calendar unit whose boundaries no session crosses.}
        unit: {type: string, enum: [hour, day, week, month, quarter, year]}
        every: {type: integer, minimum: 1, maximum: 10000, description: "A calendar window's length in units, by default 1."}
        anchor: {type: string, description: A local date or time at which one calendar window starts.}
        anchor_field: {type: string, description: A field of the key that has the key's own anchor.}
        timezone_field: {type: string, description: A field of the key that has the key's own time zone.}
        carry:
          description: Gives a key rows without events while a level is not 0, for ever or for so long after its last event.
          x-go-type: json.RawMessage
          oneOf: [{type: boolean}, {$ref: "#/components/schemas/Duration"}]
    Trigger:
      type: object
      additionalProperties: false
      properties:
        type: {type: string, enum: [watermark, count], description: By default `watermark`.}
        count: {type: integer, minimum: 1, description: A row with this many events is closing.}
    Aggregate:
      type: object
      additionalProperties: false
      required: [fn]
      properties:
        fn:
          type: string
          description: |
            One of the built-in functions that `x-extensible-enum` lists, or a function that the server's
            program has registered, with its version, such as `hll@1`.
          x-extensible-enum: [count, sum, min, max, avg, variance, stddev, distinct, top_k, quantile, first, last, custom, integral, time_avg, peak, increase]
        field: {type: string, description: "Optional for `count`, and not for `custom`."}
        fields: {type: array, items: {type: string}, description: For a registered function that takes several fields.}
        options: {description: "For a registered function that takes options: any JSON that it accepts.", x-go-type: json.RawMessage}
        where: {$ref: "#/components/schemas/Expression"}
        k: {type: integer, minimum: 1, maximum: 10000, description: For `top_k`.}
        weight: {type: string, description: "For `top_k`: a field to sum, instead of counting events."}
        q: {type: number, minimum: 0, maximum: 1, description: For `quantile`., x-go-type: json.Number}
        method: {type: string, enum: [lower, nearest, linear], description: "For `quantile`, by default `lower`."}
        by: {type: string, description: "For `first` and `last`: a field, holding a number or a time, that orders the events."}
        delta: {type: boolean, description: "For `integral`, `time_avg` and `peak`: the level is the sum of the field so far."}
        per: {$ref: "#/components/schemas/Duration"}
        init: {$ref: "#/components/schemas/Expression"}
        step: {$ref: "#/components/schemas/Expression"}
        merge: {$ref: "#/components/schemas/Expression"}
        finish: {$ref: "#/components/schemas/Expression"}
    Fork:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {type: string}
        spec: {$ref: "#/components/schemas/Spec"}
        start:
          type: string
          enum: [history, current]
          description: By default `history`, or `current` if the source has been migrated.
      description: The spec is a whole one, and by default the source's, less its sinks. A replay of history needs the source's inputs.
      example: {name: visits-restated, spec: {input: {key: [user]}, window: {type: tumbling, size: 1h}, lateness: 30d}}
    Migration:
      type: object
      additionalProperties: false
      required: [spec]
      description: The spec is a whole one. If it has no `sinks`, or has them as the status shows them, the job keeps its own.
      properties:
        spec: {$ref: "#/components/schemas/Spec"}
      example: {spec: {input: {key: [user]}, window: {type: tumbling, size: 1h}}}
    MigrationPreview:
      type: object
      required: [differences, version, rows, changes]
      properties:
        differences: {type: array, items: {type: string}, description: The dotted paths of the settings that would change.}
        version: {$ref: "#/components/schemas/Version"}
        rows: {$ref: "#/components/schemas/RowDifference"}
        changes: {$ref: "#/components/schemas/Changes"}
      description: It counts all rows, and lists the first 100 changes.
    RowDifference:
      type: object
      required: [inserted, updated, deleted, unchanged]
      properties:
        inserted: {type: integer, format: uint64}
        updated: {type: integer, format: uint64}
        deleted: {type: integer, format: uint64}
        unchanged: {type: integer, format: uint64}
    MigrationRecord:
      type: object
      required: [version, at, by, reason, earlier_spec]
      properties:
        version: {$ref: "#/components/schemas/Version"}
        at: {$ref: "#/components/schemas/CommitTime"}
        by: {$ref: "#/components/schemas/CommitAuthor"}
        reason: {$ref: "#/components/schemas/CommitReason"}
        earlier_spec: {$ref: "#/components/schemas/Spec"}
    Erasure:
      type: object
      additionalProperties: false
      description: It needs at least one field, and an event must meet all that it has.
      properties:
        key: {type: array, items: {type: string}, description: The first parts of the inputs' key.}
        ids: {type: array, items: {type: string}}
        where: {$ref: "#/components/schemas/Expression"}
      example: {key: [c7]}
    ErasurePreview:
      type: object
      required: [events]
      properties:
        events: {type: integer, format: uint64}
    ErasureRecord:
      type: object
      required: [version, at, by, reason, events]
      properties:
        version: {$ref: "#/components/schemas/Version"}
        at: {$ref: "#/components/schemas/CommitTime"}
        by: {$ref: "#/components/schemas/CommitAuthor"}
        reason: {$ref: "#/components/schemas/CommitReason"}
        events: {type: integer, format: uint64, description: How many it removed.}
    Task:
      type: object
      description: The job's last migration or erasure.
      required: [kind, state, done, total, detail]
      properties:
        kind: {type: string, enum: [migrate, erase]}
        state: {type: string, enum: [running, done, failed]}
        done: {type: integer, format: uint64}
        total: {type: integer, format: uint64, description: A measure of the work. It grows while writes come.}
        detail: {type: string, description: "What it has done, what it waits for or why it has failed."}
    ForkProgress:
      type: object
      required: [from, state, replayed, total]
      properties:
        from: {type: string, description: The source's name.}
        state: {type: string, enum: [replaying, done, stopped]}
        replayed: {type: integer, format: uint64, description: The last version replayed.}
        total: {type: integer, format: uint64, description: The source's version when it was forked.}
        detail: {type: string, description: Why it has stopped.}
        lost_changes:
          type: integer
          format: uint64
          description: |
            How many of the lines in its refused list were changes that the source accepted. Absent
            until the replay has ended and each of those lines has been compared with the source.

    Job:
      type: object
      required: [name, spec, version, watermark, active_events, sealed_events, refused_events, rows, waiting_for]
      properties:
        name: {type: string, example: visits}
        spec: {$ref: "#/components/schemas/Spec"}
        version: {$ref: "#/components/schemas/Version"}
        watermark: {$ref: "#/components/schemas/Watermark"}
        active_events: {type: integer, format: uint64}
        sealed_events: {type: integer, format: uint64}
        refused_events: {type: integer, format: uint64}
        rows: {$ref: "#/components/schemas/RowCounts"}
        waiting_for: {type: string, description: "In words, what holds the watermark back.", example: the first event}
        warnings: {$ref: "#/components/schemas/Warnings"}
        zone_rules: {type: string, x-go-type-skip-optional-pointer: true, description: The version of the IANA time zone rules that the job follows., example: 2026f}
        fork: {$ref: "#/components/schemas/ForkProgress"}
        task: {$ref: "#/components/schemas/Task"}
        migrations: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/MigrationRecord"}}
        erasures: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/ErasureRecord"}}
        narrowed: {type: boolean, description: "True for a token with a `key`. The spec then has only what rows look like, and the counts are 0."}
        node: {type: string, description: "In a cluster, the URL of the node that owns the job."}
        inputs: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/InputStatus"}}
        sinks: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/SinkStatus"}}
    PreviewRequest:
      type: object
      additionalProperties: false
      required: [sample]
      properties:
        sample: {type: string, format: byte, description: "The start of a file of events as it was saved, in base64."}
        cut: {type: boolean, description: "Whether the file goes on, so that the sample's last line is left out."}
        spec: {$ref: "#/components/schemas/Spec"}
        input: {type: string, description: "The input that the sample is for, if there are several."}
      example: {sample: dGltZSx1c2VyCjEsYWRhCg==}
    Preview:
      type: object
      description: It has `columns`, or else the rest. Invalid lines are skipped, and sinks are left out.
      properties:
        columns: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/Column"}}
        receipt: {$ref: "#/components/schemas/Receipt"}
        job: {$ref: "#/components/schemas/Job"}
        rows: {type: array, description: The first 100., items: {$ref: "#/components/schemas/Row"}, x-go-type: json.RawMessage}
    Column:
      type: object
      required: [name, kind, example]
      properties:
        name: {type: string, description: As a spec would name it.}
        kind: {type: string, x-extensible-enum: [text, number, time], description: What its first 100 values all look like.}
        example: {type: string, description: Its first value that is not empty.}
    Rights:
      type: array
      description: Some of `read`, `write`, `restate` and `admin`. `admin` includes the others, and no other includes any.
      items: {type: string}
      example: [read]
    TokenJobs:
      type: array
      description: Names of jobs. One that ends in `*` stands for all that start with the rest.
      items: {type: string}
      example: [usage]
    TokenKey:
      type: array
      description: The first parts of the only keys that the token reads. It goes with `read` alone, and with jobs that exist and are named in full.
      x-go-type-skip-optional-pointer: true
      items: {type: string}
      example: [c7]
    TokenRequest:
      type: object
      description: By default a token has a random name, its issuer's jobs and expiry, and no key.
      required: [rights]
      additionalProperties: false
      properties:
        name: {type: string, description: "The `by` of its commits. Up to 128 letters, digits and `_.@:-`.", example: c7-usage-page}
        rights: {$ref: "#/components/schemas/Rights"}
        jobs: {$ref: "#/components/schemas/TokenJobs"}
        key: {$ref: "#/components/schemas/TokenKey"}
        expires_in: {$ref: "#/components/schemas/Duration"}
    Token:
      type: object
      required: [name, rights, jobs]
      properties:
        name: {type: string, example: c7-usage-page}
        token: {type: string, description: "The secret, to be sent as `Authorization: Bearer`. Only the answer that issues it has it."}
        rights: {$ref: "#/components/schemas/Rights"}
        jobs: {$ref: "#/components/schemas/TokenJobs"}
        key: {$ref: "#/components/schemas/TokenKey"}
        created_at: {$ref: "#/components/schemas/Time"}
        created_by: {type: string, description: The name of the token that issued it., example: admin}
        expires_at: {$ref: "#/components/schemas/Time"}
    TokenList:
      type: object
      required: [tokens]
      properties:
        tokens: {type: array, items: {$ref: "#/components/schemas/Token"}}
        next: {$ref: "#/components/schemas/Next"}
    InputStatus:
      type: object
      required: [name, watermark, idle, holds_watermark]
      properties:
        name: {type: string, description: Empty for the one `input`.}
        watermark: {$ref: "#/components/schemas/Watermark"}
        idle: {type: boolean}
        holds_watermark: {type: boolean, description: Whether it is the slowest of those that are not idle.}
        from: {type: string, description: Its upstream job.}
        version: {type: integer, format: uint64, description: The last version taken from that job.}
        source: {$ref: "#/components/schemas/SourceStatus"}
        lag: {type: integer, format: uint64, description: "How much is yet to be taken: that job's commits, or the source's `lag_unit`."}
        last_error: {type: string, description: Why it cannot be.}
        paused: {type: boolean}
    SourceStatus:
      type: object
      required: [type, url, state, lag_unit]
      properties:
        type: {type: string, x-extensible-enum: [postgres, kafka, jetstream]}
        url: {type: string, description: Without credentials.}
        state: {type: string, x-extensible-enum: [starting, copying, reading, paused, failing, stopped], description: A source is `stopped` at a gap.}
        lag_unit: {type: string, x-extensible-enum: [records, bytes]}
        last_error: {type: string, description: Of the last attempt that failed since the server started.}
        last_error_at: {$ref: "#/components/schemas/Time"}
        partitions:
          type: array
          description: Those of a topic.
          x-go-type-skip-optional-pointer: true
          items: {$ref: "#/components/schemas/PartitionStatus"}
    PartitionStatus:
      type: object
      required: [partition, offset, lag, watermark, idle]
      properties:
        partition: {type: integer}
        offset: {type: integer, format: uint64, description: The next one to read.}
        lag: {type: integer, format: uint64}
        watermark: {$ref: "#/components/schemas/Watermark"}
        idle: {type: boolean}
    SinkStatus:
      type: object
      required: [url, version, lag, failing]
      properties:
        type: {type: string, x-extensible-enum: [webhook, postgres, kafka]}
        url: {type: string, description: Without credentials.}
        paused: {type: boolean}
        version: {type: integer, format: uint64, description: The last version delivered.}
        lag: {type: integer, format: uint64, description: Commits yet to be delivered.}
        failing: {type: boolean, description: Whether the last attempt failed.}
        last_error: {type: string, description: Of the last attempt that failed since the server started.}
        last_error_at: {$ref: "#/components/schemas/Time"}
    RowCounts:
      type: object
      required: [open, closing, final]
      properties:
        open: {type: integer, format: uint64}
        closing: {type: integer, format: uint64}
        final: {type: integer, format: uint64}
    JobList:
      type: object
      required: [jobs]
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}
        unavailable:
          type: array
          description: The jobs that are out of service.
          x-go-type-skip-optional-pointer: true
          items: {$ref: "#/components/schemas/UnavailableJob"}
        next: {$ref: "#/components/schemas/Next"}
    UnavailableJob:
      type: object
      required: [name, detail]
      properties:
        name: {type: string}
        detail: {type: string}
    Checkpoint:
      type: object
      required: [version]
      properties:
        version: {$ref: "#/components/schemas/Version"}

    EventBody:
      type: object
      description: |
        Any fields, kept as sent: at most 1 MiB and 64 levels. With `"_op": "retract"` it retracts
        the event that has its ID.
      additionalProperties: true
      x-go-type: json.RawMessage
      example: {id: a, time: "2024-01-31T09:30:00Z", user: ada, amount: 12.5}
    Amendment:
      type: object
      additionalProperties: false
      description: It needs at least one of `key`, `from`, `to` and `where`, and either `set` or `retract`.
      properties:
        key: {type: array, items: {type: string}, description: The first parts of the input's key.}
        from: {x-go-type: json.RawMessage, oneOf: [{type: string}, {type: number}]}
        to: {x-go-type: json.RawMessage, oneOf: [{type: string}, {type: number}]}
        where: {$ref: "#/components/schemas/Expression"}
        set:
          type: object
          description: The new values of fields. It cannot have the ID, the revision or a mapped field.
          additionalProperties: {$ref: "#/components/schemas/Expression"}
        retract: {type: boolean}
        if_version: {$ref: "#/components/schemas/Version"}
      example: {key: [c7], from: "2025-10-01", to: "2025-11-01", where: "sdk == '2.1'", set: {tokens: tokens / 2}}
    Transaction:
      type: object
      additionalProperties: false
      required: [changes]
      properties:
        changes:
          type: array
          items:
            type: object
            description: A `put` has an `event`, and a `retract` an `id`.
            additionalProperties: false
            required: [op]
            properties:
              op: {type: string, enum: [put, retract]}
              input: {type: string}
              event: {$ref: "#/components/schemas/EventBody"}
              id:
                x-go-type: json.RawMessage
                oneOf: [{type: string}, {type: number}, {type: array, items: {}}]
              revision:
                description: Of a retraction.
                x-go-type: json.RawMessage
                oneOf: [{type: string}, {type: number}]
        if_version: {type: integer, format: uint64, description: Commit only if the job is at this version.}
        if_unchanged_since: {type: integer, format: uint64, description: Commit only if none of the events that the transaction names has been put or retracted after this version.}
      example:
        changes:
          - {op: retract, id: b}
          - {op: put, event: {id: d, time: "2024-01-31T09:31:00Z", user: ada, amount: 3}}
    Advance:
      type: object
      additionalProperties: false
      required: [to]
      properties:
        input: {type: string, description: "By default, every input that is not from a job."}
        to:
          description: A time, written as the job's events' times are.
          x-go-type: json.RawMessage
          oneOf: [{type: string}, {type: number}]
      example: {to: "2024-01-31T10:00:00Z"}
    Receipt:
      type: object
      required: [version, watermark, inserted, replaced, retracted, unchanged, filtered, refused, duplicate, refusals, warnings]
      properties:
        version: {$ref: "#/components/schemas/Version"}
        watermark: {$ref: "#/components/schemas/Watermark"}
        inserted: {type: integer}
        replaced: {type: integer}
        retracted: {type: integer}
        unchanged: {type: integer}
        filtered: {type: integer}
        refused: {type: integer}
        duplicate: {type: boolean}
        restated: {$ref: "#/components/schemas/Restated"}
        refusals: {type: array, description: The first 100., items: {$ref: "#/components/schemas/Refusal"}}
        warnings: {type: array, items: {type: string}}
        changes: {$ref: "#/components/schemas/Changes"}
        total_changes: {type: integer, description: "In a dry run, how many changes there are, whatever `max_changes` is."}
        made_final: {type: integer, description: "In a dry run, how many rows would be final that are not now."}
      example:
        {version: 7, watermark: null, inserted: 10, replaced: 2, retracted: 1, unchanged: 0, filtered: 0,
         refused: 1, duplicate: false, warnings: [],
         refusals: [{line: 4, id: x, code: unknown_event, detail: there is no event "x" to retract}]}
    Refusal:
      type: object
      required: [line, id, code, detail]
      properties:
        line: {type: integer, description: "From 1. In an array, the position."}
        id: {type: string, description: Empty if none could be read.}
        code: {type: string, description: "`late`, `future`, `unknown_event` or `invalid_event`."}
        field: {type: string}
        detail: {type: string}
    RefusedLine:
      type: object
      required: [version, at, by, reason, line, id, code, detail, event]
      properties:
        version: {$ref: "#/components/schemas/Version"}
        at: {$ref: "#/components/schemas/CommitTime"}
        by: {$ref: "#/components/schemas/CommitAuthor"}
        reason: {$ref: "#/components/schemas/CommitReason"}
        restated: {$ref: "#/components/schemas/Restated"}
        line: {type: integer}
        id: {type: string, description: Empty if none could be read.}
        code: {type: string, example: late}
        field: {type: string}
        detail: {type: string}
        place: {type: string, description: Where the record is in its source., example: "partition 2, offset 17"}
        event:
          description: The line as sent, which may be any JSON value, or as a string if it was not JSON.
          x-go-type: json.RawMessage
    RefusedList:
      type: object
      required: [refused]
      properties:
        refused: {type: array, items: {$ref: "#/components/schemas/RefusedLine"}}
        next: {$ref: "#/components/schemas/Next"}

    Row:
      type: object
      required: [key, start, end, phase, count, values]
      properties:
        key: {type: array, items: {type: string}}
        start: {$ref: "#/components/schemas/Time"}
        end: {$ref: "#/components/schemas/Time"}
        phase: {$ref: "#/components/schemas/Phase"}
        count: {type: integer, format: int64}
        values:
          type: object
          description: By the aggregates' names; with no window, the event's fields.
          additionalProperties: true
          x-go-type: json.RawMessage
        errors: {$ref: "#/components/schemas/Errors"}
        ids: {type: array, items: {type: string}, description: "With no window, the row's event, or the one or two of a join's pair."}
      example:
        {key: [ada], start: "2024-01-31T09:00:00.000Z", end: "2024-01-31T10:00:00.000Z", phase: open,
         count: 1, values: {total: 12.5}}
    Errors:
      type: object
      description: Why custom aggregates failed, by name. Their values are null.
      x-go-type: json.RawMessage
      additionalProperties: {type: string}
    Query:
      type: object
      additionalProperties: false
      description: The range is `last`, or `from` and `to`, either of which may be left open.
      properties:
        from: {x-go-type: json.RawMessage, oneOf: [{type: string}, {type: number}]}
        to: {x-go-type: json.RawMessage, oneOf: [{type: string}, {type: number}]}
        last: {type: string, description: "A duration, back from the server's clock."}
        key: {type: array, items: {type: string}, description: The first parts of the job's key.}
        group_by: {type: array, items: {type: string}, description: Any fields. With none there is one group.}
        aggregates:
          type: object
          description: By default, the job's.
          additionalProperties: {$ref: "#/components/schemas/Aggregate"}
      example:
        last: 15m
        aggregates:
          visitors: {fn: distinct, field: user}
          pages: {fn: top_k, field: page, k: 10}
          p90: {fn: quantile, field: latency, q: 0.9}
    QueryResult:
      type: object
      required: [version, rows]
      properties:
        version: {$ref: "#/components/schemas/Version"}
        rows: {type: array, items: {$ref: "#/components/schemas/QueryRow"}}
        warnings: {$ref: "#/components/schemas/Warnings"}
    QueryRow:
      type: object
      required: [key, count, values]
      properties:
        key: {type: array, items: {type: string}, description: The values of `group_by`.}
        count: {type: integer, format: int64}
        values: {type: object, additionalProperties: true, x-go-type: json.RawMessage}
        errors: {$ref: "#/components/schemas/Errors"}
      example: {key: [], count: 3, values: {visitors: 2, pages: [{item: /, score: 3}], p90: 41}}
    EventHistory:
      type: object
      required: [history]
      properties:
        history: {type: array, items: {$ref: "#/components/schemas/EventChange"}}
        next: {$ref: "#/components/schemas/Next"}
    EventChange:
      type: object
      required: [version, at, by, reason, op, event]
      properties:
        version: {$ref: "#/components/schemas/Version"}
        at: {$ref: "#/components/schemas/CommitTime"}
        by: {$ref: "#/components/schemas/CommitAuthor"}
        reason: {$ref: "#/components/schemas/CommitReason"}
        restated: {$ref: "#/components/schemas/Restated"}
        op: {type: string, enum: [put, retract]}
        event: {type: object, additionalProperties: true, nullable: true, description: As sent; null for a retraction., x-go-type: json.RawMessage}
    RowHistory:
      type: object
      required: [changes]
      properties:
        changes: {$ref: "#/components/schemas/Changes"}
        next: {$ref: "#/components/schemas/Next"}
    Results:
      type: object
      required: [version, position, watermark, rows]
      properties:
        version: {$ref: "#/components/schemas/Version"}
        position: {$ref: "#/components/schemas/Position"}
        watermark: {$ref: "#/components/schemas/Watermark"}
        rows: {type: array, items: {$ref: "#/components/schemas/Row"}, x-go-type: json.RawMessage}
        next: {$ref: "#/components/schemas/Next"}
    Event:
      type: object
      required: [id, time, key, sealed, event]
      properties:
        id: {type: string, example: a, description: "`input:id` where inputs have names."}
        time: {$ref: "#/components/schemas/Time"}
        key: {type: array, items: {type: string}, example: [ada]}
        sealed: {type: boolean}
        event: {$ref: "#/components/schemas/EventBody"}
    EventList:
      type: object
      required: [version, events]
      properties:
        version: {$ref: "#/components/schemas/Version"}
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        next: {$ref: "#/components/schemas/Next"}
    Lateness:
      type: object
      required: [within_lateness, accepted, watermark]
      properties:
        within_lateness: {type: boolean, description: Whether `time + lateness >= watermark`.}
        accepted: {type: boolean, description: Whether a new event there would be.}
        watermark: {$ref: "#/components/schemas/Watermark"}
        code: {type: string, description: "If not, `late` or `future`."}
      example: {within_lateness: false, accepted: true, watermark: "2024-01-31T09:45:00.000Z"}

    Change:
      type: object
      required: [op, before, after, cause]
      properties:
        version: {type: integer, format: uint64, description: "Only in a row's history, as are `at`, `by` and `reason`."}
        at: {$ref: "#/components/schemas/CommitTime"}
        by: {$ref: "#/components/schemas/CommitAuthor"}
        reason: {$ref: "#/components/schemas/CommitReason"}
        restated: {$ref: "#/components/schemas/Restated"}
        op: {type: string, enum: [insert, update, delete]}
        before: {type: object, nullable: true, allOf: [{$ref: "#/components/schemas/Row"}]}
        after: {type: object, nullable: true, allOf: [{$ref: "#/components/schemas/Row"}]}
        cause:
          type: array
          description: The sorted IDs of the changed events that were or are in the row. Empty if only its phase moved.
          items: {type: string}
    Changes:
      type: array
      description: Deletes first, then inserts and updates, each in row order. A receipt has them only in a dry run.
      x-go-type: json.RawMessage
      items: {$ref: "#/components/schemas/Change"}
    CommitMarker:
      type: object
      required: [version, at, by, reason, watermark, changes]
      properties:
        version: {$ref: "#/components/schemas/Version"}
        at: {$ref: "#/components/schemas/CommitTime"}
        by: {$ref: "#/components/schemas/CommitAuthor"}
        reason: {$ref: "#/components/schemas/CommitReason"}
        restated: {$ref: "#/components/schemas/Restated"}
        watermark: {$ref: "#/components/schemas/Watermark"}
        changes: {type: integer, description: How many `change` events this stream was sent for the commit.}
        snapshot: {type: boolean, description: True if they are all the rows.}
    Reset:
      type: object
      description: Empty your table. A snapshot follows.
      required: [code, detail]
      properties:
        code: {type: string, example: cursor_expired}
        detail: {type: string}
    ChangelogPage:
      type: object
      description: "`position` is that of the last commit, or on an empty page the one asked for. Poll with it as `after`."
      required: [commits, position]
      properties:
        position: {$ref: "#/components/schemas/Position"}
        commits:
          type: array
          x-go-type: json.RawMessage
          items:
            type: object
            required: [version, at, by, reason, watermark, changes]
            properties:
              version: {$ref: "#/components/schemas/Version"}
              at: {$ref: "#/components/schemas/CommitTime"}
              by: {$ref: "#/components/schemas/CommitAuthor"}
              reason: {$ref: "#/components/schemas/CommitReason"}
              restated: {$ref: "#/components/schemas/Restated"}
              watermark: {$ref: "#/components/schemas/Watermark"}
              changes: {$ref: "#/components/schemas/Changes"}
              truncated: {type: boolean, description: "True if `max_changes` has left some out, and otherwise absent."}
        next: {$ref: "#/components/schemas/Next"}

    Problem:
      type: object
      required: [type, title, status, code, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        code: {type: string}
        detail: {type: string}
        line: {type: integer, description: "Of the body, from 1. In an array or a transaction, the position."}
        field: {type: string, description: "Of the event, the spec or the request."}
        id: {type: string, description: Of the event.}
        window: {$ref: "#/components/schemas/FinalWindow"}
        watermark: {$ref: "#/components/schemas/Time"}
        lateness: {$ref: "#/components/schemas/Duration"}
        differences:
          type: array
          description: With `job_exists`, the dotted paths of the settings that mean something else in the job's spec.
          x-go-type-skip-optional-pointer: true
          items: {type: string}
          example: [lateness, window.size]
      example:
        {type: "about:blank", title: Bad Request, status: 400, code: invalid_event, line: 2, field: amount, id: b,
         detail: 'line 2: amount: "ten" is not a number'}
    FinalWindow:
      type: object
      description: The final row that makes a change `late`.
      required: [key, start, end]
      properties:
        key: {type: array, items: {type: string}}
        start: {$ref: "#/components/schemas/Time"}
        end: {$ref: "#/components/schemas/Time"}
