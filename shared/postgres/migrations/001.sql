-- A released migration is never edited. A change to the schema is a new file.

-- ---- The table

CREATE TABLE taskhook.items (
    pk text COLLATE "C" NOT NULL,
    sk text COLLATE "C" NOT NULL,
    version smallint NOT NULL,
    revision bigint NOT NULL,
    doc bytea NOT NULL,
    payload bytea,
    packed bytea,
    ix text COLLATE "C",
    -- Seconds since 1970.
    expires bigint,
    -- What the two views show of a webhook or a delivery. It holds nothing that a user typed freely.
    shown json,
    PRIMARY KEY (pk, sk)
);
CREATE INDEX items_by_ix ON taskhook.items (ix, sk) WHERE ix IS NOT NULL;
CREATE INDEX items_by_expiry ON taskhook.items (expires) WHERE expires IS NOT NULL;

-- The settings of the server that started last, for the command. None of them is secret.
CREATE TABLE taskhook.settings (
    is_the_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_the_only_row),
    variables jsonb NOT NULL
);

-- ---- The spec's two tables

-- A payload that is nested too deeply for PostgreSQL reads as a string, so that it cannot fail a whole query.
CREATE FUNCTION taskhook.as_json(payload bytea) RETURNS json
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN convert_from(payload, 'UTF8')::json;
EXCEPTION WHEN statement_too_complex THEN
    RETURN to_json(convert_from(payload, 'UTF8'));
END $$;

CREATE VIEW taskhook.webhooks AS
SELECT (shown ->> 'id')::uuid AS id,
       (shown ->> 'project_id')::uuid AS project_id,
       '********'::varchar(2048) AS url,
       '********'::varchar AS secret,
       ARRAY(SELECT json_array_elements_text(shown -> 'events'))::varchar[] AS events,
       (shown ->> 'is_active')::boolean AS is_active,
       (shown ->> 'created_by')::uuid AS created_by,
       (shown ->> 'created_at')::timestamptz AS created_at
FROM taskhook.items
WHERE ix = 'webhooks';

-- It starts from the webhooks, so that asking for one's deliveries reads no other's.
CREATE VIEW taskhook.webhook_deliveries AS
SELECT (delivery.shown ->> 'id')::uuid AS id,
       webhook.id AS webhook_id,
       (delivery.shown ->> 'event')::varchar AS event,
       taskhook.as_json(coalesce(
           delivery.payload,
           (SELECT payload FROM taskhook.items WHERE pk = 'A#' || webhook.id AND sk = 'payload#' || delivery.sk),
           convert_to(delivery.shown ->> 'remains', 'UTF8'),
           'null'
       )) AS payload,
       (delivery.shown ->> 'status_code')::integer AS status_code,
       (delivery.shown ->> 'attempt')::smallint AS attempt,
       (delivery.shown ->> 'delivered_at')::timestamptz AS delivered_at,
       (delivery.shown ->> 'created_at')::timestamptz AS created_at
FROM taskhook.webhooks AS webhook
JOIN taskhook.items AS delivery ON delivery.pk = 'D#' || webhook.id
WHERE delivery.expires > extract(epoch FROM now())::bigint;

-- ---- The queues

CREATE TABLE taskhook.messages (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- An event's id is derived from this, so it must not come again after a restore, as `id` would.
    message_id uuid NOT NULL DEFAULT gen_random_uuid(),
    sent_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    due_at timestamptz NOT NULL DEFAULT now(),
    -- It is set while the message is delayed, being worked on, or waiting to be tried again.
    hidden_until timestamptz,
    receives integer NOT NULL DEFAULT 0,
    queue text COLLATE "C" NOT NULL,
    group_id text COLLATE "C" NOT NULL,
    schedule_name text COLLATE "C",
    attributes json NOT NULL DEFAULT '{}',
    body text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_index_cleanup = on);
CREATE INDEX messages_ready ON taskhook.messages (queue, group_id, id) WHERE hidden_until IS NULL;
CREATE INDEX messages_hidden ON taskhook.messages (queue, hidden_until) WHERE hidden_until IS NOT NULL;
CREATE UNIQUE INDEX messages_scheduled ON taskhook.messages (schedule_name) WHERE schedule_name IS NOT NULL;

CREATE TABLE taskhook.dead_letters (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    sent_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    hidden_until timestamptz NOT NULL DEFAULT '-infinity',
    queue text COLLATE "C" NOT NULL,
    group_id text COLLATE "C" NOT NULL,
    attributes json NOT NULL,
    reason text NOT NULL,
    body text NOT NULL
);
CREATE INDEX dead_letters_by_queue ON taskhook.dead_letters (queue, hidden_until, id);
CREATE INDEX dead_letters_by_age ON taskhook.dead_letters (created_at);

CREATE TABLE taskhook.notices (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    body json NOT NULL
);
CREATE INDEX notices_by_age ON taskhook.notices (created_at);

-- The text of a body's own `project_id`, as against any that is nested in it.
CREATE FUNCTION taskhook.project_of(body text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    -- `->>` refuses a NUL or half a surrogate pair anywhere in the document, and neither can be part of an id.
    RETURN replace(replace(replace(body, '\u0000', '\n'), '\ud', '\n'), '\uD', '\n')::json ->> 'project_id';
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
WHEN statement_too_complex THEN
    -- It is too deep to parse, so its brackets are counted.
    RETURN (
        SELECT token[1] FROM (
            SELECT token, sum(CASE WHEN token[2] IN ('[', '{') THEN 1 WHEN token[2] IN (']', '}') THEN -1 END)
                OVER (ORDER BY place) AS depth
            FROM regexp_matches(body, '"project_id"\s*:\s*"([^"]*)"|"(?:[^"\\]|\\.)*"|([][{}])', 'g')
                WITH ORDINALITY AS found (token, place)
        ) AS tokens WHERE depth = 1 AND token[1] IS NOT NULL LIMIT 1
    );
END $$;

-- It runs in the core's transaction, so it only inserts, and no body makes it fail. The server judges the body.
CREATE FUNCTION taskhook.publish(
    body text, idempotency_key text DEFAULT NULL, tenant_id uuid DEFAULT NULL, sequence bigint DEFAULT NULL,
    OUT message_id uuid
) LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF octet_length(body) > 1000000 THEN
        INSERT INTO taskhook.dead_letters (queue, group_id, attributes, reason, body)
        VALUES ('events', '', '{}', format('the message is %s bytes, over the limit of 256 KiB', octet_length(body)), body);
        RETURN;
    END IF;
    INSERT INTO taskhook.messages AS message (queue, group_id, attributes, body) VALUES (
        'events',
        -- Most bodies name a project only once, with no escape. Parsing those would add half to the cost of this call.
        right(translate(lower(coalesce(
            CASE WHEN split_part(body, '"project_id"', 3) = '' AND strpos(body, '\u00') = 0
                THEN split_part(split_part(body, '"project_id"', 2), '"', 2)
                ELSE taskhook.project_of(body)
            END, ''
        ) COLLATE "C"), '-', ''), 32),
        -- A key that is too long stays too long, and is dead-lettered for it.
        json_build_object('idempotency_key', left(idempotency_key, 1000), 'tenant_id', tenant_id, 'sequence', sequence::text),
        coalesce(body, '')
    ) RETURNING message.message_id INTO message_id;
END $$;
REVOKE ALL ON FUNCTION taskhook.publish FROM PUBLIC;

-- Takes up to `batch` from each group in turn, beginning at `from_group`, until `room` is used up, and hides them for
-- `lease`. Both are counted by weight. The cost follows what is taken, however much waits or is delayed.
CREATE FUNCTION taskhook.receive(
    from_queue text, from_group text, busy_groups text[], batch integer, room integer, lease interval
) RETURNS SETOF taskhook.messages
LANGUAGE plpgsql AS $$
DECLARE
    is_ordered boolean := from_queue = 'events';
    candidate record;
    current_group text;
    left_of_batch integer;
    leased bigint[] := '{}';
    followers bigint[] := '{}';
BEGIN
    -- Receivers take turns, and each statement below sees what the last one took.
    PERFORM pg_advisory_xact_lock(hashtext('taskhook'), hashtext(from_queue));
    UPDATE taskhook.messages SET hidden_until = NULL WHERE id = ANY (ARRAY(
        SELECT id FROM taskhook.messages WHERE queue = from_queue AND hidden_until <= now()
        ORDER BY hidden_until LIMIT 1000
    ));
    IF is_ordered THEN
        busy_groups := ARRAY(
            SELECT DISTINCT group_id FROM taskhook.messages WHERE queue = from_queue AND hidden_until IS NOT NULL
        );
    END IF;

    <<groups>>
    LOOP
        FOR candidate IN
            SELECT id, group_id, 1 + octet_length(body) / 16384 AS weight FROM taskhook.messages
            WHERE queue = from_queue AND hidden_until IS NULL AND group_id >= from_group
            ORDER BY group_id, id LIMIT batch
        LOOP
            IF candidate.group_id IS DISTINCT FROM current_group THEN
                current_group := candidate.group_id;
                left_of_batch := CASE WHEN current_group = ANY (busy_groups) THEN 0 ELSE batch END;
            END IF;
            CONTINUE WHEN left_of_batch <= 0;
            -- An ordered group's first holds back the others, so they need no lease and are not blamed for it.
            IF is_ordered AND left_of_batch < batch THEN
                followers := followers || candidate.id;
            ELSE
                leased := leased || candidate.id;
            END IF;
            left_of_batch := left_of_batch - candidate.weight;
            room := room - candidate.weight;
            EXIT groups WHEN room <= 0;
        END LOOP;
        EXIT WHEN NOT FOUND;
        from_group := current_group || ' ';
    END LOOP;

    RETURN QUERY
    UPDATE taskhook.messages SET hidden_until = now() + lease, receives = receives + 1 WHERE id = ANY (leased) RETURNING *;
    RETURN QUERY SELECT * FROM taskhook.messages WHERE id = ANY (followers);
END $$;
REVOKE ALL ON FUNCTION taskhook.receive FROM PUBLIC;
