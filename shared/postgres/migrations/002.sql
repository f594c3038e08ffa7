-- Every spelling of a project's UUID that the server accepts maps to one message group, so its events stay in order.

-- The text of a body's own `project_id`, as against any that is nested in it.
CREATE OR REPLACE FUNCTION taskhook.project_of(body text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    symbol text;
BEGIN
    -- `->>` refuses a NUL or half a surrogate pair anywhere in the document, and neither can be part of an id.
    RETURN replace(replace(replace(body, '\u0000', '\n'), '\ud', '\n'), '\uD', '\n')::json ->> 'project_id';
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
WHEN statement_too_complex THEN
    -- It is too deep to parse. Unescape each character that the key or a UUID can contain, then count brackets.
    FOREACH symbol IN ARRAY string_to_array('0123456789abcdefABCDEF-{}:_ijnoprtuINRU', NULL) LOOP
        body := regexp_replace(body, '\\u00' || to_hex(ascii(symbol)), symbol, 'gi');
    END LOOP;
    RETURN (
        SELECT token[1] FROM (
            SELECT token, sum(CASE WHEN token[2] IN ('[', '{') THEN 1 WHEN token[2] IN (']', '}') THEN -1 END)
                OVER (ORDER BY token_index) AS depth
            FROM regexp_matches(body, '"project_id"\s*:\s*"([^"]*)"|"(?:[^"\\]|\\.)*"|([][{}])', 'g')
                WITH ORDINALITY AS found (token, token_index)
        ) AS tokens WHERE depth = 1 AND token[1] IS NOT NULL LIMIT 1
    );
END $$;

-- The 32 lower-case hex digits of `project_id`, whether it is plain, hyphenated, in braces or a URN.
CREATE FUNCTION taskhook.get_group_id(body text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    -- Most bodies name a project only once, with no escape. Parsing those would add half to the cost of `publish`.
    SELECT right(translate(lower(coalesce(
        CASE WHEN split_part(body, '"project_id"', 3) = '' AND strpos(body, '\u00') = 0
            THEN split_part(split_part(body, '"project_id"', 2), '"', 2)
            ELSE taskhook.project_of(body)
        END, ''
    ) COLLATE "C"), '-{}', ''), 32)
$$;

-- Replacing the function keeps its owner and its grants.
CREATE OR REPLACE FUNCTION taskhook.publish(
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
        taskhook.get_group_id(body),
        -- A key that is too long stays too long, and is dead-lettered for it.
        json_build_object('idempotency_key', left(idempotency_key, 1000), 'tenant_id', tenant_id, 'sequence', sequence::text),
        coalesce(body, '')
    ) RETURNING message.message_id INTO message_id;
END $$;

-- A dead letter is redriven into the group that it records.
UPDATE taskhook.messages SET group_id = taskhook.get_group_id(body)
WHERE queue = 'events' AND group_id !~ '^[0-9a-f]{32}$';
UPDATE taskhook.dead_letters SET group_id = taskhook.get_group_id(body)
WHERE queue = 'events' AND group_id !~ '^[0-9a-f]{32}$' AND octet_length(body) <= 1000000;
