SELECT u, PARSE_URL(u, 'PROTOCOL') AS protocol, PARSE_URL(u, 'AUTHORITY') AS authority, PARSE_URL(u, 'USERINFO') AS who,
  PARSE_URL(u, 'HOST') AS host, PARSE_URL(u, 'FILE') AS whole, PARSE_URL(u, 'PATH') AS p, PARSE_URL(u, 'QUERY') AS q,
  PARSE_URL(u, 'QUERY', 'k') AS k, PARSE_URL(u, 'REF') AS fragment, STR_TO_MAP(u, '[?&]', '=') AS parts
FROM (VALUES
  ('http://me:pw@Example.org:8080/a%20b/../c?kk=1&k=x%2By&z#top'), ('HTTPS://example.org'), ('https://[::1]:80/?k='),
  ('example.org/a'), ('')
) AS t(u);
