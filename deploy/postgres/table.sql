-- A row for each period of each stream, kept up to date by copy_periods.py.
CREATE TABLE IF NOT EXISTS theta_periods (
    theta_group    text        NOT NULL,
    stream         text        NOT NULL,
    labels         jsonb       NOT NULL,
    grouped_by     text        NOT NULL,
    period_start   timestamptz NOT NULL,
    period_end     timestamptz NOT NULL,
    partial        boolean     NOT NULL,
    n1             bigint      NOT NULL,
    n0             bigint      NOT NULL,
    theta          float8,
    low            float8,
    high           float8,
    log_likelihood float8,
    prevalence     float8
);

-- By the name's hash, since a name can be longer than an index entry.
CREATE UNIQUE INDEX IF NOT EXISTS theta_periods_key
    ON theta_periods (theta_group, period_start, md5(stream));
