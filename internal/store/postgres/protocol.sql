-- A member's note begins with the version of the calls between members. Version 1 does not say.
CREATE FUNCTION ferry_protocol(note bytea) RETURNS text LANGUAGE sql IMMUTABLE AS $$
	SELECT coalesce(substring(encode(note, 'escape') FROM '^\{"protocol":(\d+)'), '1')
$$;

-- The database refuses a member of another version, since that member may not know that it should stay out.
CREATE FUNCTION ferry_same_protocol() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
	other ferry_members;
BEGIN
	SELECT * INTO other FROM ferry_members m
		WHERE m.name <> NEW.name AND ferry_alive(m) AND ferry_protocol(m.note) <> ferry_protocol(NEW.note) LIMIT 1;
	IF FOUND THEN
		RAISE 'member % speaks cluster protocol % and this Ferry speaks %; stop every member, and then start them all with one release',
			other.name, ferry_protocol(other.note), ferry_protocol(NEW.note);
	END IF;
	RETURN NEW;
END $$;

CREATE TRIGGER ferry_same_protocol BEFORE INSERT OR UPDATE OF note ON ferry_members
	FOR EACH ROW EXECUTE FUNCTION ferry_same_protocol();
