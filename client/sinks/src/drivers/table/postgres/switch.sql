-- Points the view at a version. It runs as one statement, so that a client that freezes holds no
-- lock. The declarations of its inputs are put in front of it.
    grants text[];
    granted text;
    readers text[];
    definition text;
BEGIN
    -- New readers queue behind a waiting switch. So it first lets those who are reading now finish,
    -- and gives up, to be tried again, if they take long or others then keep it waiting.
    SELECT array_agg(virtualtransaction) INTO readers FROM pg_locks
    WHERE relation = to_regclass(view_name) AND pg_locks.granted AND pid IS DISTINCT FROM pg_backend_pid()
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
    WHILE EXISTS (SELECT FROM pg_locks WHERE virtualtransaction = ANY (readers)) LOOP
        IF clock_timestamp() > statement_timestamp() + interval '3s' THEN
            RAISE lock_not_available USING MESSAGE = format('a reader holds a lock on %s', view_name);
        END IF;
        PERFORM pg_sleep(0.02);
    END LOOP;
    PERFORM set_config('lock_timeout', '3s', true);
    PERFORM pg_advisory_xact_lock(hashtext(view_name));
    IF NOT trial AND EXISTS (
        SELECT FROM pg_class, obj_description(oid, 'pg_class') AS mark
        WHERE relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = table_name::regclass)
          AND starts_with(relname, version_prefix)
          AND substring(mark FROM '"fence":([0-9]+)')::bigint > fence
    ) THEN
        RAISE SQLSTATE 'HW001';
    END IF;

    -- Options such as security_barrier are lost unless they are given again.
    definition := format('VIEW %s %s AS SELECT * FROM %s', view_name, (
        SELECT 'WITH (' || array_to_string(reloptions, ', ') || ')'
        FROM pg_class WHERE oid = to_regclass(view_name)
    ), table_name);
    BEGIN
        EXECUTE 'CREATE OR REPLACE ' || definition;
    EXCEPTION WHEN invalid_table_definition THEN
        -- The columns have changed, so the view is made anew, with the grants it had.
        SELECT coalesce(array_agg(format('GRANT %s ON %s TO %s %s', privilege_type, view_name,
            CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
            CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)), '{}')
        INTO grants FROM pg_class, aclexplode(relacl) WHERE oid = view_name::regclass;
        EXECUTE 'DROP VIEW ' || view_name;
        EXECUTE 'CREATE ' || definition;
        FOREACH granted IN ARRAY grants LOOP
            EXECUTE granted;
        END LOOP;
    END;

    IF trial THEN
        RAISE SQLSTATE 'HW002';
    END IF;
    EXECUTE format('COMMENT ON TABLE %s IS %L', table_name, new_mark);
END
