openapi: 3.0.3
info:
  title: Tidemark admin API
  version: "1"
  description: >-
    A request that changes something only previews, if it has an "execute" field that is not set. Its Tidemark-Actor header,
    percent-encoded, names the person for the record, unless the token has a name. Escape names in paths: %DLQ%g is %25DLQ%25g.
    What a token's role or scope does not allow is refused with 403, and an answer leaves out what is outside the scope.
    A move of a group continues the trace that a W3C traceparent header names.
    An unknown or repeated query parameter is refused, as is an unknown field.
    A pattern is a name with the wildcards *, ? and [a-z].
    A request's body is at most 64 KiB. A length of time is in seconds and a size in bytes, and its name ends with that unit.
servers:
  - url: /api/v1
security: [{}, {token: []}] # a broker that has a token answers 401 without it
paths:
  /whoami:
    get:
      summary: "The caller's token, and what it may do"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Identity"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /overview:
    get:
      summary: "The broker at a glance"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /doctor:
    get:
      summary: "What is wrong now, and the cure"
      parameters:
        - {name: stuck, in: query, schema: {type: string}, description: "How long a commit must have stood still to be reported: 1m by default"}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Findings"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /decisions:
    get:
      summary: "A page of the journal, newest first"
      parameters:
        - {name: group, in: query, schema: {type: string}, description: "Only the groups that match this name or pattern"}
        - {name: topic, in: query, schema: {type: string}, description: "Only the topics that match this name or pattern"}
        - {name: kind, in: query, schema: {type: string, enum: [start, correct, commit, merge, reset, expire, repair, admit, mode, retain]}, description: "Only this kind"}
        - {name: operation, in: query, schema: {type: string}, description: "Only this operation"}
        - {name: since, in: query, schema: {type: string}, description: "RFC 3339, or a span before now such as 2h"}
        - {name: until, in: query, schema: {type: string}, description: "RFC 3339, or a span before now such as 2h"}
        - {name: by, in: query, schema: {type: string, enum: [decision, operation]}, description: "What the limit counts. By operation, a page never ends within one"}
        - {name: before, in: query, schema: {type: string}, description: "The \"next\" of the page before"}
        - {name: limit, in: query, schema: {type: integer}, description: "100 by default, at most 1000"}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Decisions"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /decisions/stream:
    get:
      summary: "Decisions as they are made, one JSON value on each line"
      parameters:
        - {name: group, in: query, schema: {type: string}, description: "Only the groups that match this name or pattern"}
        - {name: topic, in: query, schema: {type: string}, description: "Only the topics that match this name or pattern"}
        - {name: kind, in: query, schema: {type: string, enum: [start, correct, commit, merge, reset, expire, repair, admit, mode, retain]}, description: "Only this kind"}
      responses:
        "200": {description: Success, content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/TraceEvent"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /decisions/{id}:
    get:
      summary: "One decision"
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /decisions/{id}/undo:
    post:
      summary: "Put back every position that the decision's operation moved"
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Confirm"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /topics:
    get:
      summary: "Every topic"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Topics"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /topics/{topic}:
    get:
      summary: "A topic, its queues and its groups"
      parameters:
        - {name: topic, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Topic"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /topics/{topic}/create:
    post:
      summary: "Create a topic on every broker of the cluster, or give it more queues"
      parameters:
        - {name: topic, in: path, required: true, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/CreateTopicRequest"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/TopicChange"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /topics/{topic}/send:
    post:
      summary: "Send one message to a topic of this broker, at once"
      parameters:
        - {name: topic, in: path, required: true, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/SendRequest"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Sent"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /topics/{topic}/delete:
    post:
      summary: "Delete a topic and its messages, on this broker"
      parameters:
        - {name: topic, in: path, required: true, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Confirm"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/TopicDeletion"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /groups:
    get:
      summary: "Every consumer group"
      parameters:
        - {name: group, in: query, schema: {type: string}, description: "Only those that match this name or pattern"}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Groups"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /groups/{group}:
    get:
      summary: "Where a group stands, and why"
      parameters:
        - {name: group, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Group"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /groups/{group}/history:
    get:
      summary: "The group's position and each queue's range over time"
      parameters:
        - {name: group, in: path, required: true, schema: {type: string}}
        - {name: topic, in: query, schema: {type: string}, required: true}
        - {name: queue, in: query, schema: {type: integer}, description: "All if absent"}
        - {name: since, in: query, schema: {type: string}, description: "RFC 3339, or a span before now such as 2h; 24h by default"}
        - {name: until, in: query, schema: {type: string}, description: "RFC 3339, or a span before now such as 2h"}
        - {name: points, in: query, schema: {type: integer}, description: "The most for each queue: 500 by default, at most 5000"}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /groups/{group}/preview:
    get:
      summary: "Where the group, which need not exist, would start now"
      parameters:
        - {name: group, in: path, required: true, schema: {type: string}}
        - {name: topic, in: query, schema: {type: string}, required: true}
        - {name: policy, in: query, schema: {type: string}, description: "The group's own by default"}
        - {name: from, in: query, schema: {type: string, enum: [last, first, timestamp]}, description: "As a push consumer with this setting; by default as the group's own clients"}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/StartPreview"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /groups/{group}/reset:
    post:
      summary: "Move a group, or release one that waits for an operator"
      parameters:
        - {name: group, in: path, required: true, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/ResetRequest"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /groups/{group}/delete:
    post:
      summary: "Delete a group's positions and settings"
      parameters:
        - {name: group, in: path, required: true, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Confirm"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /groups/{group}/forget:
    post:
      summary: "Drop the positions of a topic, tag or filter that no member wants"
      parameters:
        - {name: group, in: path, required: true, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/ForgetRequest"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /groups/{group}/resend:
    post:
      summary: "Give dead letters to the group again, at most 1000 in a call"
      parameters:
        - {name: group, in: path, required: true, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/ResendRequest"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Resend"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /transactions/recheck:
    post:
      summary: "Ask producers again about given-up transactions, at most 1000 in a call"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RecheckRequest"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Recheck"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /previews/{id}/apply:
    post:
      summary: "Do exactly what a preview showed, once. If that would now skip more than was shown, the refusal has a new preview"
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /messages:
    get:
      summary: "Look messages up by id, key or place; with only a topic, its newest. Dead letters are in %DLQ%GROUP, given-up transactions in TRANS_CHECK_MAX_TIME_TOPIC"
      parameters:
        - {name: topic, in: query, schema: {type: string}, description: "Required, except with an offset id"}
        - {name: id, in: query, schema: {type: string}, description: "A message id or an offset id"}
        - {name: key, in: query, schema: {type: string}, description: "One of the message's keys. It needs the role operate, and finds no message that would be withheld"}
        - {name: queue, in: query, schema: {type: integer}, description: "Only this queue"}
        - {name: offset, in: query, schema: {type: integer, format: int64}, description: "From this offset of the queue on"}
        - {name: group, in: query, schema: {type: string}, description: "Give the fates only in the groups that match this name or pattern"}
        - {name: limit, in: query, schema: {type: integer}, description: "32 by default, at most 256; an id or a key gives at most 64"}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Messages"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /policies:
    get:
      summary: "The configured policies and their plugins"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Policies"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /policies/{policy}/compare:
    post:
      summary: "Put recorded decisions to a policy; one JSON value on each line"
      parameters:
        - {name: policy, in: path, required: true, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/CompareRequest"}}}}
      responses:
        "200": {description: Success, content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/CompareEvent"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /brokers/{broker}/forget:
    post:
      summary: "Have every broker stop expecting one that is gone for good"
      parameters:
        - {name: broker, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Forgotten"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /replication:
    get:
      summary: "The nodes of a replicated broker. It is answered without a leader too; a single node answers 404"
      parameters:
        - {name: optional, in: query, schema: {type: boolean}, description: "Has a single node answer with an empty \"node\" instead"}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Replication"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /replication/nodes/{node}/add:
    post:
      summary: "Make a vacant seat for a new node, at once"
      parameters:
        - {name: node, in: path, required: true, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/SeatRequest"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Replication"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /replication/nodes/{node}/remove:
    post:
      summary: "Remove a node, at once. The leader is refused with 409"
      parameters:
        - {name: node, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Replication"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /replication/nodes/{node}/replace:
    post:
      summary: "Vacate a seat for an empty node of the same name, at once. The leader is refused with 409"
      parameters:
        - {name: node, in: path, required: true, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/SeatRequest"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Replication"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /replication/handover:
    post:
      summary: "Make another node the leader, at once"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/HandOverRequest"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Replication"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /reload/preview:
    get:
      summary: "What the storage limits of the configuration file would delete at once"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/ReloadPreview"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /reload:
    post:
      summary: "Put the policies and the storage limits of the configuration file in force"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Policies"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /archive:
    get:
      summary: "The archive in object storage, and what is wrong with it"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Archive"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /archive/repair:
    post:
      summary: "Replace the objects that are missing or damaged with what is sound of them, and give up the rest on record"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Confirm"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/ArchiveRepair"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /archive/takeover:
    post:
      summary: "Let restored or copied data upload to its archive, and delete from it"
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Confirm"}}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Takeover"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /backup:
    get:
      summary: "A backup of all data, as of one moment, for `broker restore`"
      description: >-
        One at a time. If it fails once it has begun, it lacks its last frame, and the Tidemark-Error trailer says why.
      responses:
        "200": {description: Success, content: {application/octet-stream: {}}}
        default: {$ref: "#/components/responses/Refusal"}
  /openapi.yaml:
    get:
      summary: "This file"
      responses:
        "200": {description: Success, content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    Refusal: {description: Why not, content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
  schemas:
    Identity:
      description: "Identity is who the caller is, and what it may do."
      type: object
      additionalProperties: false
      required: [role, routes]
      properties:
        name: {type: string, description: "absent unless the token is a named one"}
        role: {type: string, enum: [metrics, read, operate, admin]}
        scope: {$ref: "#/components/schemas/Scope"}
        routes: {type: array, items: {type: string}, description: "that it may call, as in GET /groups/{group}"}
    Scope:
      description: "Scope is the patterns of the groups and topics that a token is for. A token without one is for the whole broker."
      type: object
      additionalProperties: false
      required: [groups, topics]
      properties:
        groups: {type: array, items: {type: string}}
        topics: {type: array, items: {type: string}}
    Overview:
      description: "Overview is the broker at a glance."
      type: object
      additionalProperties: false
      required: [version, cluster, broker, name_server, address, started_at, now, policy, retention_seconds, topics, groups, members, messages, lag, storage_bytes, disk_free_bytes]
      properties:
        version: {type: string}
        cluster: {type: string}
        broker: {type: string}
        name_server: {type: string}
        address: {type: string, description: "what routes name"}
        started_at: {type: string, format: date-time}
        now: {type: string, format: date-time}
        policy: {type: string, description: "of groups that no rule matches"}
        retention_seconds: {type: integer, format: int64}
        topics: {type: integer, description: "without system, retry and dead-letter topics"}
        groups: {type: integer}
        members: {type: integer}
        messages: {type: integer, format: int64, description: "kept, in all topics"}
        lag: {type: integer, format: int64, description: "of all groups"}
        storage_bytes: {type: integer, format: int64, description: "that the log and its checkpoint take"}
        disk_free_bytes: {type: integer, format: int64}
        trace_url: {type: string, description: "where a trace is shown, with {trace_id} in place of its id"}
    Replication:
      description: "Replication is the state of the nodes that make up one broker, as one of them knows it."
      type: object
      additionalProperties: false
      required: [node, id, leader, term, nodes]
      properties:
        node: {type: string, description: "the one that answers"}
        id: {type: string, description: "of the replica set; empty until it has joined"}
        leader: {type: string, description: "empty if none"}
        term: {type: integer, format: int64}
        problem: {type: string, description: "why clients cannot be served now"}
        nodes: {type: array, items: {$ref: "#/components/schemas/ReplicaNode"}}
        format_level: {type: integer, format: int64, description: "of the stored data; it rises once every node reads a newer one"}
    ReplicaNode:
      description: "ReplicaNode is one seat of a replica set."
      type: object
      additionalProperties: false
      required: [name, address, role, reachable, version, advertise, applied_bytes, behind_bytes]
      properties:
        name: {type: string}
        address: {type: string, description: "at which the other nodes reach it"}
        role: {type: string, enum: [leader, follower, learner, vacant]}
        reachable: {type: boolean}
        version: {type: string}
        advertise: {type: string, description: "the address that it gives clients"}
        applied_bytes: {type: integer, format: int64, description: "of the log"}
        behind_bytes: {type: integer, format: int64}
        snapshot: {$ref: "#/components/schemas/SnapshotProgress"}
        problem: {type: string}
        damaged: {type: boolean, description: "it has met damage in its data, and has not been made good yet"}
        newest_format_level: {type: integer, format: int64, description: "that it reads, if it is reachable"}
    SnapshotProgress:
      description: "SnapshotProgress is how far a node has copied the leader's data."
      type: object
      additionalProperties: false
      required: [done_bytes, size_bytes]
      properties:
        done_bytes: {type: integer, format: int64}
        size_bytes: {type: integer, format: int64}
    SeatRequest:
      description: "SeatRequest adds or replaces a node."
      type: object
      additionalProperties: false
      properties:
        address: {type: string, description: "host:port; to replace a node at its old address, leave it out"}
    HandOverRequest:
      description: "HandOverRequest names the next leader."
      type: object
      additionalProperties: false
      properties:
        to: {type: string, description: "without it, the best follower is chosen"}
    Archive:
      description: "Archive is the state of the object storage that old messages move to."
      type: object
      additionalProperties: false
      required: [owned, objects, bucket_bytes, local_files, local_bytes, cache_bytes, uploaded_bytes, fetched_bytes, fetches, failed_fetches, troubles]
      properties:
        url: {type: string, description: "absent if none is set"}
        owned: {type: boolean, description: "this broker may upload and delete there"}
        objects: {type: integer}
        bucket_bytes: {type: integer, format: int64}
        local_files: {type: integer, description: "archive files on the leader's disk"}
        local_bytes: {type: integer, format: int64}
        cache_bytes: {type: integer, format: int64}
        uploaded_bytes: {type: integer, format: int64, description: "this and the next three count from the start of the process"}
        fetched_bytes: {type: integer, format: int64}
        fetches: {type: integer, format: int64}
        failed_fetches: {type: integer, format: int64}
        troubles: {type: array, items: {$ref: "#/components/schemas/ArchiveTrouble"}}
    Takeover:
      description: "Takeover is the archive that a broker would take over, or has."
      type: object
      additionalProperties: false
      required: [archive, executed]
      properties:
        archive: {$ref: "#/components/schemas/Archive"}
        executed: {type: boolean}
    ArchiveRepair:
      description: "ArchiveRepair is what a repair of the archive would give up, or has."
      type: object
      additionalProperties: false
      required: [objects, lost, executed]
      properties:
        objects: {type: integer, description: "that it replaces"}
        lost: {type: array, items: {$ref: "#/components/schemas/Loss"}}
        executed: {type: boolean}
    Loss:
      description: "Loss is a queue's offsets from `from` up to, but not including, `to`."
      type: object
      additionalProperties: false
      required: [topic, queue, from, to]
      properties:
        topic: {type: string}
        queue: {type: integer}
        from: {type: integer, format: int64}
        to: {type: integer, format: int64}
    ArchiveTrouble:
      description: "ArchiveTrouble is something that is wrong with the archive."
      type: object
      additionalProperties: false
      required: [cause, severity, problem, cure]
      properties:
        cause: {type: string, description: "slow, down, forbidden, foreign, copy, unmarked, unset, damaged or local"}
        severity: {type: string, enum: [critical, warning]}
        problem: {type: string}
        cure: {type: string}
    Finding:
      description: "Finding is something that is wrong now."
      type: object
      additionalProperties: false
      required: [check, severity, problem, cure]
      properties:
        check: {type: string, description: "starved, refused, request-refused, disagreement, duplicate-client, stuck-commit, near-expiry, held, retention, stranded, quota, waiting, policy, plugin, name-server, broker, unknown-groups, unfinished-move, replication, archive, sealing, disk or storage"}
        severity: {type: string, enum: [critical, warning]}
        group: {type: string}
        topic: {type: string}
        problem: {type: string}
        cure: {type: string}
    Findings:
      description: "Findings is the doctor's report."
      type: object
      additionalProperties: false
      required: [findings]
      properties:
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}, description: "the critical ones first"}
        dormant: {type: array, items: {$ref: "#/components/schemas/Dormant"}, description: "no fault, but kept until it is forgotten"}
        holds: {type: array, items: {$ref: "#/components/schemas/Hold"}, description: "what groups keep past retention"}
        other_brokers: {type: array, items: {type: string}, description: "those of the cluster that this answer does not cover"}
    Decisions:
      description: "Decisions is a page of the journal."
      type: object
      additionalProperties: false
      required: [decisions]
      properties:
        decisions: {type: array, items: {$ref: "#/components/schemas/Decision"}, description: "newest first"}
        next: {type: string, description: "the next page's \"before\", if there is more"}
        other_brokers: {type: array, items: {type: string}, description: "those of the cluster that this answer does not cover"}
    TraceEvent:
      description: "TraceEvent is one line of the stream of decisions. An empty one says that the stream is live."
      type: object
      additionalProperties: false
      properties:
        decision: {$ref: "#/components/schemas/Decision"}
        missed: {type: integer, description: "decisions that the reader was too slow for; the journal has them"}
        more: {type: boolean, description: "the next line has another decision of this operation"}
    Policies:
      description: "Policies lists the configured policies."
      type: object
      additionalProperties: false
      required: [policies]
      properties:
        policies: {type: array, items: {$ref: "#/components/schemas/Policy"}}
        shadow: {$ref: "#/components/schemas/ShadowStats"}
        deletions: {type: array, items: {$ref: "#/components/schemas/Deletion"}, description: "only in the answer to a reload"}
        needs_restart: {type: array, items: {type: string}, description: "keys that have changed since the start, and that no reload puts in force"}
        unreached_nodes: {type: array, items: {type: string}, description: "of a replicated broker; they keep their settings until they are reloaded or restarted"}
    Limits:
      description: "Limits is what a topic keeps."
      type: object
      additionalProperties: false
      properties:
        retention_seconds: {type: integer, format: int64, description: "absent if age is no limit"}
        max_size_bytes: {type: integer, format: int64}
        compact: {type: boolean}
        rule: {type: string, description: "the pattern of the storage rule that applies"}
        from_reserve_time: {type: boolean, description: "the retention is the topic's reserve.time"}
    ReloadPreview:
      description: "ReloadPreview is what a reload would delete at once, and what it would pass over."
      type: object
      additionalProperties: false
      properties:
        deletions: {type: array, items: {$ref: "#/components/schemas/Deletion"}}
        needs_restart: {type: array, items: {type: string}, description: "keys that have changed since the start, and that no reload puts in force"}
    Deletion:
      description: "Deletion is what a change of limits takes from a topic."
      type: object
      additionalProperties: false
      required: [messages]
      properties:
        topic: {type: string, description: "empty for the sum of those that are too many to name"}
        messages: {type: integer, format: int64, description: "that go at once"}
        compactable: {type: integer, format: int64, description: "of which, from now on, only the newest of each key stays"}
        old_limits: {type: string, description: "in words"}
        new_limits: {type: string}
    Policy:
      description: "Policy is how one configured policy is doing."
      type: object
      additionalProperties: false
      required: [name, state, restarts, calls, failures, latency_p50_seconds, latency_p99_seconds]
      properties:
        name: {type: string}
        builtin: {type: string}
        command: {type: array, items: {type: string}}
        roles: {type: array, items: {type: string}, description: "of default, rule, shadow and fallback"}
        state: {type: string, description: "idle, starting, running or down"}
        plugin: {type: string, description: "what it calls itself"}
        version: {type: string}
        offers: {type: array, items: {type: string}}
        pid: {type: integer}
        since: {type: string, format: date-time}
        restarts: {type: integer}
        calls: {type: integer, format: int64}
        failures: {type: integer, format: int64}
        last_error: {type: string}
        last_error_at: {type: string, format: date-time}
        latency_p50_seconds: {type: number, description: "of the last 256 calls"}
        latency_p99_seconds: {type: number}
        recovered_at: {type: string, format: date-time, description: "when it first answered, or was started again, after its last error"}
    ShadowStats:
      description: "ShadowStats counts the shadow's answers since the broker started."
      type: object
      additionalProperties: false
      required: [policy, totals, dropped]
      properties:
        policy: {type: string}
        totals: {$ref: "#/components/schemas/Totals"}
        dropped: {type: integer, description: "decisions that it was too far behind to look at"}
    CompareRequest:
      description: "CompareRequest selects the decisions to put to another policy. An empty field selects all."
      type: object
      additionalProperties: false
      properties:
        group: {type: string}
        topic: {type: string}
        kind: {type: string, enum: [start, correct, commit, merge, reset, expire, repair, admit, mode, retain]}
        since: {type: string, format: date-time}
    CompareEvent:
      description: "CompareEvent is one line of a comparison. The first is empty, and the last has the summary."
      type: object
      additionalProperties: false
      properties:
        decision: {$ref: "#/components/schemas/Decision"}
        summary: {$ref: "#/components/schemas/Comparison"}
        error: {type: string, description: "beside the summary: why it stopped early"}
    StartPreview:
      description: "StartPreview is where a group would start now, if it had no position."
      type: object
      additionalProperties: false
      required: [group, topic, policy, client, queues]
      properties:
        group: {type: string}
        topic: {type: string}
        policy: {type: string}
        client: {$ref: "#/components/schemas/Client"}
        queues: {type: array, items: {$ref: "#/components/schemas/QueueStart"}}
        members: {type: array, items: {$ref: "#/components/schemas/Admission"}, description: "the answer for each consumer that the group has now, if the policy has a rule for admission"}
    Admission:
      description: "Admission is a policy's answer for one consumer."
      type: object
      additionalProperties: false
      required: [client, policy, admitted, reason]
      properties:
        client: {$ref: "#/components/schemas/Client"}
        policy: {type: string}
        admitted: {type: boolean}
        reason: {type: string}
        warning: {type: string}
    QueueStart:
      description: "QueueStart is a policy's answer for one queue."
      type: object
      additionalProperties: false
      required: [queue, min, max, kind, reason]
      properties:
        queue: {type: integer}
        min: {type: integer, format: int64}
        max: {type: integer, format: int64}
        kind: {type: string, enum: [offset, time, client, wait], description: "offset, time, client or wait"}
        offset: {type: integer, format: int64, description: "absent for wait; for client, the fallback"}
        not_before: {type: integer, format: int64, description: "the policy's bound, which holds for the client's choice too"}
        inherited_group: {type: string, description: "the group whose position offset is"}
        reason: {type: string}
        warning: {type: string}
    Unreached:
      description: "Unreached is a broker whose part of an answer is missing. Without a name, it stands for any that are not known because no name server answered."
      type: object
      additionalProperties: false
      required: [broker, error]
      properties:
        broker: {type: string}
        error: {type: string}
    Forgotten:
      description: "Forgotten tells which brokers no longer expect one that has gone."
      type: object
      additionalProperties: false
      required: [broker, by]
      properties:
        broker: {type: string}
        by: {type: array, items: {type: string}}
        unreached: {type: array, items: {$ref: "#/components/schemas/Unreached"}}
    Groups:
      description: "Groups lists the consumer groups."
      type: object
      additionalProperties: false
      required: [groups]
      properties:
        unreached: {type: array, items: {$ref: "#/components/schemas/Unreached"}}
        groups: {type: array, items: {$ref: "#/components/schemas/GroupSummary"}, description: "by name"}
        other_brokers: {type: array, items: {type: string}, description: "those of the cluster that this answer does not cover"}
    GroupSummary:
      description: "GroupSummary is a group in one line."
      type: object
      additionalProperties: false
      required: [name, policy, state, members, topics, lag]
      properties:
        name: {type: string}
        policy: {type: string}
        state: {type: string, description: "running, stopped, starved, waiting or failing"}
        members: {type: integer}
        topics: {type: array, items: {type: string}, description: "without its retry topic, and the dormant ones"}
        dormant_topics: {type: array, items: {type: string}, description: "no member wants them, and they are no part of the lag"}
        lag: {type: integer, format: int64, description: "kept messages that it has not committed or acknowledged, retries included"}
        in_flight: {type: integer, format: int64, description: "those of the lag that are handed out by POP, and invisible"}
    Group:
      description: "Group is where a group stands, and why."
      type: object
      additionalProperties: false
      required: [name, policy, state, members, topics, lag, now, dead_letters, subscriptions, clients, positions, findings]
      properties:
        broker: {type: string, description: "in a cluster, the summary and the dead letters count all brokers, and the rest is this one's"}
        others: {type: array, items: {$ref: "#/components/schemas/Group"}, description: "each other broker's own part"}
        unreached: {type: array, items: {$ref: "#/components/schemas/Unreached"}}
        name: {type: string}
        policy: {type: string}
        state: {type: string, description: "running, stopped, starved, waiting or failing"}
        members: {type: integer}
        topics: {type: array, items: {type: string}, description: "without its retry topic, and the dormant ones"}
        dormant_topics: {type: array, items: {type: string}, description: "no member wants them, and they are no part of the lag"}
        lag: {type: integer, format: int64, description: "kept messages that it has not committed or acknowledged, retries included"}
        in_flight: {type: integer, format: int64, description: "those of the lag that are handed out by POP, and invisible"}
        now: {type: string, format: date-time}
        policy_error: {type: string}
        dead_letters: {type: integer, format: int64}
        subscriptions: {type: array, items: {$ref: "#/components/schemas/Subscription"}, description: "of all teams, or of the last one if it is stopped"}
        clients: {type: array, items: {$ref: "#/components/schemas/Member"}}
        guests: {type: integer, description: "connections that receive by POP and send no heartbeat, as Apache's proxy does"}
        positions: {type: array, items: {$ref: "#/components/schemas/GroupTopic"}}
        dormant: {type: array, items: {$ref: "#/components/schemas/Dormant"}}
        holds: {type: array, items: {$ref: "#/components/schemas/Hold"}}
        merge: {$ref: "#/components/schemas/Decision"}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        other_brokers: {type: array, items: {type: string}, description: "those of the cluster that this answer does not cover"}
        dead_letters_resent: {type: integer, format: int64, description: "of the dead letters; they stay until they expire"}
    Hold:
      description: "Hold is messages of a topic that are past retention, and are kept because a group has not read them."
      type: object
      additionalProperties: false
      required: [group, topic, messages, bytes, policy]
      properties:
        group: {type: string}
        topic: {type: string}
        dormant: {type: boolean, description: "they are kept for tags or filters that no member wants"}
        messages: {type: integer, format: int64, description: "counted before the filter"}
        bytes: {type: integer, format: int64, description: "an estimate"}
        until: {type: string, format: date-time, description: "when the oldest goes, at the earliest; absent with an error"}
        policy: {type: string}
        reason: {type: string}
        error: {type: string, description: "why the policy has not answered; they are kept until it has"}
    Dormant:
      description: "Dormant is a topic, or a lane of one, that no member of a group wants. Its positions are kept, and are no part of the lag."
      type: object
      additionalProperties: false
      required: [group, topic, behind]
      properties:
        group: {type: string}
        topic: {type: string}
        lane: {type: string, description: "absent if it is the whole topic"}
        tag: {type: string, description: "with sql and source, what forgets the lane"}
        sql: {type: string}
        source: {type: string}
        behind: {type: integer, format: int64, description: "kept messages beyond its positions, counted before the filter"}
    Member:
      description: "Member is a connection that has sent a heartbeat."
      type: object
      additionalProperties: false
      required: [client, address, subscriptions, team]
      properties:
        client: {$ref: "#/components/schemas/Client"}
        address: {type: string}
        broadcast: {type: boolean}
        pops: {type: boolean, description: "it receives by POP, as every gRPC consumer does"}
        idle_since: {type: string, format: date-time, description: "if it pops, and has asked for nothing for over a minute"}
        subscriptions: {type: array, items: {$ref: "#/components/schemas/Subscription"}}
        team: {type: integer, description: "counted from 1; 0 if it has none"}
        standby: {type: array, items: {type: string}, description: "topics on which its team is given nothing"}
        refused: {type: string, description: "why it has no team"}
        applicant: {type: boolean, description: "the policy has refused to admit it, or has yet to answer; it is not counted as a member"}
        starved: {type: array, items: {type: string}, description: "each way in which it gets nothing of what it wants"}
        progress: {type: array, items: {$ref: "#/components/schemas/Progress"}, description: "if it broadcasts, on each of its topics"}
    Progress:
      description: "Progress is how far a broadcasting member has pulled a topic. What it has handled, only it knows."
      type: object
      additionalProperties: false
      required: [topic, queues, pulled, behind]
      properties:
        topic: {type: string}
        queues: {type: integer, description: "how many it should pull"}
        pulled: {type: object, additionalProperties: {type: integer, format: int64}, description: "its next offset, by queue; one that it has not pulled is absent"}
        behind: {type: integer, format: int64, description: "kept messages beyond those offsets, counted before the filter"}
        moving: {type: boolean, description: "a reset takes effect at its next pull"}
    GroupTopic:
      description: "GroupTopic is where a group stands on one topic."
      type: object
      additionalProperties: false
      required: [topic, anchor, lag, queues]
      properties:
        topic: {type: string}
        retry: {type: boolean, description: "it is the group's retry topic"}
        dormant: {type: boolean, description: "no member wants the topic, so it has no lag"}
        anchor: {type: string, format: date-time, description: "when the group first subscribed"}
        lag: {type: integer, format: int64}
        queues: {type: array, items: {$ref: "#/components/schemas/Position"}, description: "none if the topic does not exist"}
        mode: {$ref: "#/components/schemas/Decision"}
    Position:
      description: "Position is where a group stands on one queue."
      type: object
      additionalProperties: false
      required: [queue, min, max, started, committed, pulled, lag]
      properties:
        queue: {type: integer}
        min: {type: integer, format: int64}
        max: {type: integer, format: int64}
        started: {type: boolean, description: "if not, committed and pulled are where the queue ended at the anchor"}
        waiting: {type: boolean, description: "the policy wants an operator to give the start"}
        reason: {type: string, description: "the policy's, for waiting"}
        committed: {type: integer, format: int64}
        pulled: {type: integer, format: int64}
        lag: {type: integer, format: int64, description: "counts only kept messages, and none that is acknowledged"}
        pop: {$ref: "#/components/schemas/Pop"}
        lanes: {type: object, additionalProperties: {type: integer, format: int64}, description: "the offset of each tag or filter, if they differ"}
        dormant_lanes: {type: array, items: {type: string}, description: "those that no member wants, on a topic that is wanted"}
        moved_at: {type: string, format: date-time, description: "when committed last changed"}
        held_since: {type: string, format: date-time, description: "since when pulled has been ahead, with no commit"}
        fenced: {type: boolean, description: "a move is still protected against old commits"}
        origin: {$ref: "#/components/schemas/Decision"}
        decision: {$ref: "#/components/schemas/Decision"}
    Pop:
      description: "Pop is what has become of a queue's messages beyond the position of a group that acknowledges them one by one."
      type: object
      additionalProperties: false
      required: [in_flight, held, due, blocked, acked]
      properties:
        in_flight: {type: integer, format: int64, description: "handed out, and invisible: at work, or waiting for a retry"}
        held: {type: integer, format: int64, description: "those of in_flight that the broker keeps invisible while their consumer lives"}
        due: {type: integer, format: int64, description: "visible again, and waiting to be delivered again"}
        blocked: {type: integer, format: int64, description: "waiting for an earlier message of their message group"}
        acked: {type: integer, format: int64, description: "acknowledged, or left out by the filter; no part of the lag"}
        oldest: {$ref: "#/components/schemas/Unacked"}
    Unacked:
      description: "Unacked is a message that was handed out, and is not acknowledged."
      type: object
      additionalProperties: false
      required: [offset, attempts]
      properties:
        offset: {type: integer, format: int64}
        attempts: {type: integer, description: "how often it has been handed out"}
        until: {type: string, format: date-time, description: "when it becomes visible again at the latest; absent if it is due"}
        holder: {type: string, description: "the client for which the broker holds it"}
    History:
      description: "History is a group's position on a topic over time."
      type: object
      additionalProperties: false
      required: [group, topic, since, until, queues]
      properties:
        group: {type: string}
        topic: {type: string}
        since: {type: string, format: date-time}
        until: {type: string, format: date-time}
        queues: {type: array, items: {$ref: "#/components/schemas/QueueHistory"}}
        points_omitted: {type: integer, description: "of each queue, evenly, to keep within the limit"}
    QueueHistory:
      description: "QueueHistory is one queue's points. Each holds until the next."
      type: object
      additionalProperties: false
      required: [queue, points]
      properties:
        queue: {type: integer}
        points: {type: array, items: {$ref: "#/components/schemas/Point"}, description: "oldest first; unless \"until\" was given, the last is the present"}
    Point:
      description: "Point is a queue's range, and a group's position in it, at one time."
      type: object
      additionalProperties: false
      required: [time, min, max]
      properties:
        time: {type: string, format: date-time}
        min: {type: integer, format: int64}
        max: {type: integer, format: int64}
        position: {type: integer, format: int64, description: "absent while the group had none"}
    ResetRequest:
      description: "ResetRequest moves a group. It has exactly one of to, shift, to_group and as_of."
      type: object
      additionalProperties: false
      properties:
        broker: {type: string, description: "all if absent; with queue, the one that is asked"}
        topic: {type: string, description: "required, except to release a group on all its topics"}
        queue: {type: integer, description: "all if absent"}
        to: {type: string, description: "earliest, latest, an offset, a time or, before a start, anchor"}
        shift: {type: integer, format: int64, description: "messages forward, or backward if negative"}
        to_group: {type: string, description: "where that group stands"}
        as_of: {type: string, description: "a time: where this group stood then"}
        zone: {type: string, description: "of a time that names none, such as Europe/Paris or +08:00; else the broker's"}
        expect: {type: integer, format: int64, description: "fail unless the group is at this offset on each queue"}
        waiting: {type: boolean, description: "release: move only the queues that wait for an operator"}
        new: {type: boolean, description: "allow a group that has not subscribed to the topic"}
        note: {type: string, description: "is added to the recorded reason; at most 512 characters"}
        execute: {type: boolean}
    Confirm:
      description: "Confirm is the request of an action that has no options."
      type: object
      additionalProperties: false
      properties:
        execute: {type: boolean}
    ForgetRequest:
      description: "ForgetRequest drops what no member of a group wants: a topic, or with tag or sql, one lane of it."
      type: object
      additionalProperties: false
      required: [topic]
      properties:
        topic: {type: string}
        tag: {type: string, description: "* is the lane of all other messages"}
        sql: {type: string}
        source: {type: string, description: "of a lane of the retry topic: the topic that its messages were first sent to"}
        note: {type: string, description: "is added to the recorded reason; at most 512 characters"}
        execute: {type: boolean}
    Plan:
      description: "Plan is what a reset, an undo, or a deletion of positions would do, or did."
      type: object
      additionalProperties: false
      required: [group, target, moves, replayed, skipped, executed]
      properties:
        unreached: {type: array, items: {$ref: "#/components/schemas/Unreached"}}
        group: {type: string}
        target: {type: string, description: "in words, with any time in full"}
        moves: {type: array, items: {$ref: "#/components/schemas/Move"}}
        replayed: {type: integer, format: int64}
        skipped: {type: integer, format: int64}
        before_filter: {type: boolean, description: "the counts may include messages that the filter does not take"}
        lanes: {type: array, items: {$ref: "#/components/schemas/LaneTotal"}, description: "the moves' lanes, summed over the queues"}
        notes: {type: array, items: {type: string}}
        preview: {type: string, description: "the id by which exactly this plan is applied"}
        executed: {type: boolean}
        repeated: {type: boolean, description: "it had been applied before, and the moves are not listed again"}
        unfinished: {type: array, items: {$ref: "#/components/schemas/Unreached"}, description: "these have yet to move, and are asked until they answer"}
        operation: {type: string, description: "once executed, if anything moved: the id to undo"}
    Move:
      description: "Move is a plan's effect on one queue. It counts each message once, and no replay of a dormant lane."
      type: object
      additionalProperties: false
      required: [topic, queue, min, max, replayed, skipped]
      properties:
        broker: {type: string, description: "in a cluster"}
        topic: {type: string}
        queue: {type: integer}
        min: {type: integer, format: int64}
        max: {type: integer, format: int64}
        from: {type: integer, format: int64, description: "absent if the group has no position"}
        to: {type: integer, format: int64, description: "absent if it has none afterwards"}
        replayed: {type: integer, format: int64}
        skipped: {type: integer, format: int64}
        before_filter: {type: boolean, description: "the counts may include messages that the filter does not take"}
        lanes: {type: array, items: {$ref: "#/components/schemas/LaneMove"}, description: "absent if one position covers all messages"}
        note: {type: string}
    LaneMove:
      description: "LaneMove is a move's effect on one tag or filter."
      type: object
      additionalProperties: false
      required: [lane, replayed, skipped]
      properties:
        lane: {type: string}
        dormant: {type: boolean}
        from: {type: integer, format: int64, description: "absent if the move brings it back"}
        to: {type: integer, format: int64, description: "absent if the move drops it"}
        replayed: {type: integer, format: int64}
        skipped: {type: integer, format: int64}
        before_filter: {type: boolean, description: "the counts may include messages that the filter does not take"}
    LaneTotal:
      description: "LaneTotal is a plan's effect on one tag or filter of a topic."
      type: object
      additionalProperties: false
      required: [topic, lane, replayed, skipped]
      properties:
        topic: {type: string}
        lane: {type: string}
        dormant: {type: boolean}
        replayed: {type: integer, format: int64}
        skipped: {type: integer, format: int64}
        before_filter: {type: boolean, description: "the counts may include messages that the filter does not take"}
    Topics:
      description: "Topics lists every topic."
      type: object
      additionalProperties: false
      required: [topics]
      properties:
        topics: {type: array, items: {$ref: "#/components/schemas/TopicSummary"}, description: "by name"}
        other_brokers: {type: array, items: {type: string}, description: "those of the cluster that this answer does not cover"}
    TopicSummary:
      description: "TopicSummary is a topic in one line."
      type: object
      additionalProperties: false
      required: [name, kind, read_queues, write_queues, readable, writable, messages, stranded, bytes, bucket_bytes, limits]
      properties:
        name: {type: string}
        kind: {type: string, description: "user, system, retry or dead-letter"}
        read_queues: {type: integer}
        write_queues: {type: integer}
        readable: {type: boolean}
        writable: {type: boolean}
        created_at: {type: string, format: date-time}
        messages: {type: integer, format: int64, description: "kept"}
        stranded: {type: integer, format: int64, description: "of those, in queues that consumers are not told of"}
        bytes: {type: integer, format: int64, description: "about how much they take"}
        bucket_bytes: {type: integer, format: int64, description: "of those, in the bucket"}
        limits: {$ref: "#/components/schemas/Limits"}
    Topic:
      description: "Topic is a topic with its queues and readers."
      type: object
      additionalProperties: false
      required: [name, kind, read_queues, write_queues, readable, writable, messages, stranded, bytes, bucket_bytes, limits, queues, groups]
      properties:
        name: {type: string}
        kind: {type: string, description: "user, system, retry or dead-letter"}
        read_queues: {type: integer}
        write_queues: {type: integer}
        readable: {type: boolean}
        writable: {type: boolean}
        created_at: {type: string, format: date-time}
        messages: {type: integer, format: int64, description: "kept"}
        stranded: {type: integer, format: int64, description: "of those, in queues that consumers are not told of"}
        bytes: {type: integer, format: int64, description: "about how much they take"}
        bucket_bytes: {type: integer, format: int64, description: "of those, in the bucket"}
        limits: {$ref: "#/components/schemas/Limits"}
        queues: {type: array, items: {$ref: "#/components/schemas/Queue"}}
        groups: {type: array, items: {$ref: "#/components/schemas/Reader"}}
        scoped: {type: boolean, description: "groups has only those in the token's scope"}
        other_brokers: {type: array, items: {type: string}, description: "those of the cluster that this answer does not cover"}
    Queue:
      description: "Queue keeps the offsets from min up to, but not including, max."
      type: object
      additionalProperties: false
      required: [queue, min, max]
      properties:
        queue: {type: integer}
        min: {type: integer, format: int64}
        max: {type: integer, format: int64}
        oldest: {type: string, format: date-time}
        newest: {type: string, format: date-time}
    Reader:
      description: "Reader is a group that has subscribed to a topic."
      type: object
      additionalProperties: false
      required: [group, members, lag]
      properties:
        dormant: {type: boolean, description: "no member wants the topic, so it has no lag"}
        group: {type: string}
        members: {type: integer}
        lag: {type: integer, format: int64}
    TopicDeletion:
      description: "TopicDeletion is what deleting a topic would remove, or did."
      type: object
      additionalProperties: false
      required: [topic, executed, erase_within_seconds]
      properties:
        topic: {$ref: "#/components/schemas/Topic"}
        executed: {type: boolean}
        erase_within_seconds: {type: integer, format: int64}
        kept_by: {type: array, items: {type: string}, description: "other brokers, which keep their own queues of it"}
        unreached: {type: array, items: {$ref: "#/components/schemas/Unreached"}, description: "these may too"}
    CreateTopicRequest:
      description: "CreateTopicRequest creates a topic on every broker, or gives it more queues. It is safe to repeat."
      type: object
      additionalProperties: false
      properties:
        queues: {type: integer, description: "on each broker; if absent, 4, and a topic that exists stays as it is"}
        at_once: {type: boolean, description: "do not wait for consumers to find new queues"}
        execute: {type: boolean}
    TopicChange:
      description: "TopicChange is what a CreateTopicRequest would do, or did."
      type: object
      additionalProperties: false
      required: [topic, queues, brokers, needed, executed]
      properties:
        topic: {type: string}
        queues: {type: integer}
        brokers: {type: array, items: {$ref: "#/components/schemas/TopicShare"}, description: "as they were before"}
        needed: {type: boolean, description: "false if there is nothing to do"}
        executed: {type: boolean}
        wait_seconds: {type: integer, description: "the new queues are only made readable; the same request makes them writable once this has passed"}
        notes: {type: array, items: {type: string}}
        unreached: {type: array, items: {$ref: "#/components/schemas/Unreached"}, description: "these are left out, or may not have changed"}
    TopicShare:
      description: "TopicShare is one broker's queues of a topic. It has none if it lacks the topic."
      type: object
      additionalProperties: false
      required: [broker, read_queues, write_queues]
      properties:
        broker: {type: string}
        read_queues: {type: integer}
        write_queues: {type: integer}
    SendRequest:
      description: "SendRequest is one message. It is sent at once, and again if the request is repeated."
      type: object
      additionalProperties: false
      required: [body]
      properties:
        body: {type: string}
        tag: {type: string}
        keys: {type: array, items: {type: string}}
        queue: {type: integer, description: "the broker chooses, if absent"}
        id: {type: string, description: "32 hexadecimal digits, by which to look for it if the answer is lost"}
    Sent:
      description: "Sent says where a message is stored."
      type: object
      additionalProperties: false
      required: [topic, queue, offset, id]
      properties:
        topic: {type: string}
        queue: {type: integer}
        offset: {type: integer, format: int64}
        id: {type: string}
    Messages:
      description: "Messages is the result of a look-up."
      type: object
      additionalProperties: false
      required: [messages]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}, description: "in order from an offset; else newest first"}
        other_brokers: {type: array, items: {type: string}, description: "those of the cluster that this answer does not cover"}
        more: {type: boolean, description: "further messages fit the query, beyond its limit"}
    Message:
      description: "Message is a stored message."
      type: object
      additionalProperties: false
      required: [id, offset_id, topic, queue, offset, stored_at, reconsumed, properties, body, body_encoding, body_bytes, fates]
      properties:
        id: {type: string, description: "the one that applications see"}
        offset_id: {type: string, description: "names this stored copy"}
        topic: {type: string}
        queue: {type: integer}
        offset: {type: integer, format: int64}
        parked: {type: boolean, description: "it waits for its time or its transaction, and has no offset yet"}
        resent: {type: boolean, description: "it is a dead letter that has been resent, or a given-up transaction that has been rechecked"}
        tag: {type: string}
        keys: {type: array, items: {type: string}}
        stored_at: {type: string, format: date-time}
        born_at: {type: string, format: date-time}
        born_host: {type: string}
        reconsumed: {type: integer}
        properties: {type: object, additionalProperties: {type: string}}
        body: {type: string}
        body_encoding: {type: string, description: "utf-8 or base64"}
        body_bytes: {type: integer}
        body_truncated: {type: boolean}
        withheld: {type: boolean, description: "the token may not read it, so body, properties and keys are empty"}
        fates: {type: array, items: {$ref: "#/components/schemas/Fate"}, description: "for up to 50 groups of its topic"}
        fates_omitted: {type: integer, description: "further groups; a name or a pattern picks among them"}
    Fate:
      description: "Fate is what became of a message in one group."
      type: object
      additionalProperties: false
      required: [group, state, detail]
      properties:
        group: {type: string}
        state: {type: string, description: "consumed, failed, delivered, pending, filtered, skipped or unknown"}
        detail: {type: string}
        decision_id: {type: string, description: "of the decision that says so"}
        resent: {type: boolean, description: "it failed, and its dead letter has been resent since"}
    RecheckRequest:
      description: "RecheckRequest has producers asked again about transactions that were given up."
      type: object
      additionalProperties: false
      properties:
        offsets: {type: array, items: {type: integer, format: int64}, description: "among the given-up transactions; if none, all. None is rechecked twice"}
        execute: {type: boolean}
    Recheck:
      description: "Recheck is what a RecheckRequest would do, or did."
      type: object
      additionalProperties: false
      required: [transactions, remaining, executed]
      properties:
        transactions: {type: integer, description: "in this call"}
        remaining: {type: integer, description: "for further calls"}
        executed: {type: boolean}
    ResendRequest:
      description: "ResendRequest gives a group's dead letters to that group again."
      type: object
      additionalProperties: false
      properties:
        offsets: {type: array, items: {type: integer, format: int64}, description: "in the dead-letter queue; if none, all that have not been resent"}
        execute: {type: boolean}
    Resend:
      description: "Resend is what a ResendRequest would do, or did."
      type: object
      additionalProperties: false
      required: [group, messages, remaining, executed]
      properties:
        group: {type: string}
        messages: {type: integer, description: "in this call"}
        remaining: {type: integer, format: int64, description: "for further calls"}
        executed: {type: boolean}
        other_brokers: {type: array, items: {type: string}, description: "those of the cluster that this answer does not cover"}
    Error:
      description: "Error is the body of every response that is not a success."
      type: object
      additionalProperties: false
      required: [status, error]
      properties:
        status: {type: integer, description: "as in HTTP"}
        error: {type: string}
        plan: {$ref: "#/components/schemas/Plan"}
        fields: {type: array, items: {type: string}, description: "those of the request that would put it right"}
    Decision:
      description: "Decision is one journal entry, and one span."
      type: object
      additionalProperties: false
      required: [id, operation, time, trace_id, span_id, kind, group, policy, result, reason]
      properties:
        id: {type: string}
        operation: {type: string, description: "shared by the decisions of one action"}
        time: {type: string, format: date-time}
        trace_id: {type: string}
        span_id: {type: string}
        kind: {type: string, enum: [start, correct, commit, merge, reset, expire, repair, admit, mode, retain]}
        group: {type: string}
        topic: {type: string}
        queue: {type: integer}
        client: {type: string, description: "its id, or its address if it gave none"}
        policy: {type: string, description: "the configured name, core or operator"}
        result: {type: string, enum: [moved, chosen, waiting, ignored, planned, deleted, lost, admitted, refused, kept, let-go]}
        until: {type: string, format: date-time, description: "when the oldest unread message goes, if the result is kept"}
        from: {type: integer, format: int64}
        to: {type: integer, format: int64}
        skipped: {$ref: "#/components/schemas/Range"}
        skipped_lanes: {type: object, additionalProperties: {$ref: "#/components/schemas/Range"}, description: "narrows skipped to each tag or filter, if it concerns only some, or they stood apart"}
        starts: {type: object, additionalProperties: {type: integer, format: int64}, description: "by queue, where a policy started a filter that was new to the group"}
        inherited_group: {type: string, description: "the group whose positions a start took over"}
        inherited_offset: {type: integer, format: int64, description: "where that group stood"}
        reason: {type: string}
        warning: {type: string}
        facts: {type: object}
        plan: {type: object}
        shadow: {$ref: "#/components/schemas/Shadow"}
    Range:
      description: "Range is the offsets from \"from\" up to, but not including, \"to\"."
      type: object
      additionalProperties: false
      required: [from, to]
      properties:
        from: {type: integer, format: int64}
        to: {type: integer, format: int64}
    Shadow:
      description: "Shadow is another policy's answer to a decision's facts. It moved nothing."
      type: object
      additionalProperties: false
      required: [policy, differs, messages]
      properties:
        policy: {type: string}
        error: {type: string, description: "why there is no answer; the rest is then empty"}
        result: {type: string, enum: [moved, chosen, waiting, ignored, planned, deleted, lost, admitted, refused, kept, let-go]}
        until: {type: string, format: date-time, description: "when the oldest unread message goes, if the result is kept"}
        to: {type: integer, format: int64}
        plan: {type: object}
        reason: {type: string}
        warning: {type: string}
        differs: {type: boolean}
        messages: {type: integer, format: int64}
        estimated: {type: boolean}
    Comparison:
      description: "Comparison sums up the recorded decisions that were put to another policy."
      type: object
      additionalProperties: false
      required: [policy, asked, same, different, failed, fewer_messages, more_messages, kinds, not_asked]
      properties:
        policy: {type: string}
        asked: {type: integer}
        same: {type: integer}
        different: {type: integer}
        failed: {type: integer}
        fewer_messages: {type: integer, format: int64, description: "that groups would not have read"}
        more_messages: {type: integer, format: int64, description: "that groups would have read as well, or again"}
        kinds: {type: object, additionalProperties: {$ref: "#/components/schemas/Totals"}}
        not_asked: {type: integer}
    Totals:
      description: "Totals counts another policy's answers. Those asked are the same, different or failed."
      type: object
      additionalProperties: false
      required: [asked, same, different, failed, fewer_messages, more_messages]
      properties:
        asked: {type: integer}
        same: {type: integer}
        different: {type: integer}
        failed: {type: integer}
        fewer_messages: {type: integer, format: int64, description: "that groups would not have read"}
        more_messages: {type: integer, format: int64, description: "that groups would have read as well, or again"}
    Client:
      description: "Client is the consumer that a question is about."
      type: object
      additionalProperties: false
      properties:
        id: {type: string, description: "empty until its first heartbeat"}
        kind: {type: string, enum: [push, pull]}
        language: {type: string, description: "such as \"JAVA\" or \"GO\""}
        version: {type: integer, description: "RocketMQ's ordinal: 4.9.8 is 409"}
        from: {type: string, enum: [last, first, timestamp]}
        address: {type: string, description: "where it connects from, with the port"}
        user: {type: string, description: "as whom it has authenticated"}
        protocol: {type: string, description: "such as \"remoting\""}
    Subscription:
      description: "Subscription is a topic and a filter. With neither tags nor sql it takes every message."
      type: object
      additionalProperties: false
      required: [topic]
      properties:
        topic: {type: string}
        tags: {type: array, items: {type: string}, description: "sorted"}
        sql: {type: string, description: "a SQL92 expression"}
