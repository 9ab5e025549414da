-- Format 1 of a project's database. Revisions, slices and the journal only ever grow.
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE cases (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    modality TEXT NOT NULL,
    name TEXT NOT NULL,
    patient TEXT NOT NULL,
    patient_id TEXT NOT NULL,
    patient_name TEXT NOT NULL,
    date TEXT NOT NULL,
    description TEXT NOT NULL,
    eye TEXT NOT NULL,
    burden REAL,  -- percent of the lung or retina, in the model's proposal
    doubt REAL    -- how much the model would learn from the case
);

-- Apart from the cases, since a series has hundreds of paths and the worklist needs none.
CREATE TABLE sources (case_id INTEGER PRIMARY KEY REFERENCES cases, source TEXT NOT NULL);

CREATE TABLE readings (
    case_id INTEGER NOT NULL REFERENCES cases,
    reader TEXT NOT NULL,
    touched INTEGER NOT NULL DEFAULT 0,
    approved INTEGER NOT NULL DEFAULT 0,
    mark TEXT NOT NULL DEFAULT '',
    comment TEXT NOT NULL DEFAULT '',
    grade TEXT NOT NULL DEFAULT '',
    eye TEXT NOT NULL DEFAULT '',
    fovea TEXT NOT NULL DEFAULT 'null',
    model TEXT NOT NULL DEFAULT '',
    seen TEXT NOT NULL DEFAULT '[]',
    view TEXT NOT NULL DEFAULT '{}',
    burden REAL,
    seconds REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (case_id, reader)
);

CREATE TABLE revisions (
    id INTEGER PRIMARY KEY,
    case_id INTEGER NOT NULL REFERENCES cases,
    reader TEXT NOT NULL,
    time TEXT NOT NULL,
    actions TEXT NOT NULL
);
CREATE INDEX revisions_of_reading ON revisions (case_id, reader);

-- A revision holds the slices that it changed. planes is Zstandard over four row-major uint8 planes:
-- findings, anatomy, and the origins of each.
CREATE TABLE slices (
    case_id INTEGER NOT NULL REFERENCES cases,
    reader TEXT NOT NULL,
    slice INTEGER NOT NULL,
    revision INTEGER NOT NULL REFERENCES revisions,
    approval TEXT NOT NULL,
    proposed INTEGER NOT NULL,
    planes BLOB NOT NULL,
    PRIMARY KEY (case_id, reader, slice, revision)
);

-- What each model proposed, as two planes: findings and anatomy.
CREATE TABLE proposals (
    case_id INTEGER NOT NULL REFERENCES cases,
    model TEXT NOT NULL,
    slice INTEGER NOT NULL,
    planes BLOB NOT NULL,
    PRIMARY KEY (case_id, model, slice)
);

CREATE TABLE journal (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    reader TEXT NOT NULL,
    case_key TEXT NOT NULL,
    action TEXT NOT NULL,
    slices INTEGER NOT NULL,
    pixels INTEGER NOT NULL,
    model TEXT NOT NULL,
    active_seconds REAL NOT NULL
);
CREATE TRIGGER journal_no_update BEFORE UPDATE ON journal BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END;
CREATE TRIGGER journal_no_delete BEFORE DELETE ON journal BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END;

-- 'train' or 'test', for good.
CREATE TABLE splits (patient TEXT PRIMARY KEY, split TEXT NOT NULL);

CREATE TABLE models (hash TEXT PRIMARY KEY, modality TEXT NOT NULL, added TEXT NOT NULL, comparison TEXT);
