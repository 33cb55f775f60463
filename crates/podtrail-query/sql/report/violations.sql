-- As many as a browser sorts at ease: the open ones first, and the worst of those first.
SELECT * FROM listed
ORDER BY status, state DESC, resolved_at DESC, rank DESC, certainty, pods DESC, first_seen, violation_id
LIMIT 2000
