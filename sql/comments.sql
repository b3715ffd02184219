-- Every object of the extension has a comment. The row type and array type of a relation, which
-- later versions of PostgreSQL count as members, are described by the relation's.
SELECT o.type, o.schema,
       array_agg(o.identity) FILTER (WHERE c.description IS NULL) AS without_comment
FROM pg_extension AS e
JOIN pg_depend AS d ON d.refclassid = 'pg_extension'::regclass AND d.refobjid = e.oid
CROSS JOIN pg_identify_object(d.classid, d.objid, 0) AS o
LEFT JOIN pg_description AS c ON (c.classoid, c.objoid, c.objsubid) = (d.classid, d.objid, 0)
WHERE e.extname = 'bonsai' AND d.deptype = 'e'
  AND NOT EXISTS (SELECT FROM pg_depend AS i
                  WHERE (i.classid, i.objid, i.deptype) = (d.classid, d.objid, 'i'))
GROUP BY 1, 2
ORDER BY 1, 2;
