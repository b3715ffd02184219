
-- The registry's functions believe their first argument, so only the stubs in C may reach them.
-- PUBLIC is not the only grantee where there are default privileges.
DO $$
DECLARE
    grantee text;
    kind text;
BEGIN
    FOR grantee IN
        SELECT 'PUBLIC'
        UNION
        SELECT a.grantee::pg_catalog.regrole::pg_catalog.text
        FROM pg_catalog.pg_default_acl AS d, pg_catalog.aclexplode(d.defaclacl) AS a
        WHERE a.grantee <> 0 AND pg_catalog.pg_get_userbyid(a.grantee) <> CURRENT_USER
    LOOP
        FOREACH kind IN ARRAY ARRAY['SCHEMA', 'ALL FUNCTIONS IN SCHEMA', 'ALL TABLES IN SCHEMA',
                                    'ALL SEQUENCES IN SCHEMA'] LOOP
            EXECUTE pg_catalog.format('REVOKE ALL ON %s bonsai_registry FROM %s',
                                      VARIADIC ARRAY[kind, grantee]);
        END LOOP;
    END LOOP;
END
$$;
