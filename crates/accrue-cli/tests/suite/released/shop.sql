create table t (id int primary key, n int, day date);
insert into t values (1, 1, '2026-01-05'), (2, 2, '2026-02-05'), (3, 3, '2026-02-06');
