create table [dbo].[Order Details] ([bigint] bigint identity not null, [nvarchar] nvarchar(5) collate Latin1_General_BIN2 null, [money] money null, [float] float null, [datetime] datetime null, [datetimeoffset] datetimeoffset(7) null, [image] varbinary(max) null, [xml] xml null)
go
exec sp_addextendedproperty N'MS_Description', N'Made by accrue', N'schema', N'dbo', N'table', N'Order Details'
go
alter table [dbo].[Order Details] add primary key ([bigint])
go
create unique index accrue_0 on [dbo].[Order Details] ([nvarchar])
go
create index accrue_1 on [dbo].[Order Details] ([datetime])
go
declare @table nvarchar(max) = N'[dbo].[Order Details]', @drop nvarchar(max), @make nvarchar(max);
select @drop = string_agg(iif(is_primary_key = 1, concat('alter table ', @table, ' drop constraint ', name),
        concat('drop index ', name, ' on ', @table)), '; '),
    @make = string_agg(iif(is_primary_key = 1,
        concat('alter table ', @table, ' add constraint ', name, ' primary key ', kind, ' (', keys, ')'),
        concat('create ', iif(is_unique = 1, 'unique ', ''), kind, ' index ', name, ' on ', @table, ' (', keys, ')')), '; ')
from (
    select quotename(i.name) as name, i.is_primary_key, i.is_unique, iif(i.type = 1, 'clustered', 'nonclustered') as kind,
        string_agg(cast(quotename(c.name) as nvarchar(max)), ', ') within group (order by k.key_ordinal) as keys
    from sys.indexes i
    join sys.index_columns k on k.object_id = i.object_id and k.index_id = i.index_id and k.key_ordinal > 0
    join sys.columns c on c.object_id = k.object_id and c.column_id = k.column_id
    where i.object_id = object_id(@table) and (i.is_primary_key = 1 or i.name like 'accrue[_]%')
    group by i.name, i.is_primary_key, i.is_unique, i.type
    having max(iif(c.name = N'datetime', 1, 0)) = 1
) as indexes;
exec (@drop);
alter table [dbo].[Order Details] alter column [datetime] datetime2(3) null;
alter table [dbo].[Order Details] alter column [datetime] datetime2(7) null;
exec (@make)
go
update [dbo].[Order Details] set [float] = case when try_cast(cast(format([float], 'E5', 'en-US') as float) as real) = cast([float] as real) then cast(format([float], 'E5', 'en-US') as float) when try_cast(cast(format([float], 'E6', 'en-US') as float) as real) = cast([float] as real) then cast(format([float], 'E6', 'en-US') as float) when try_cast(cast(format([float], 'E7', 'en-US') as float) as real) = cast([float] as real) then cast(format([float], 'E7', 'en-US') as float) when try_cast(cast(format([float], 'E8', 'en-US') as float) as real) = cast([float] as real) then cast(format([float], 'E8', 'en-US') as float) else [float] end
go
drop table if exists #_accrue_stage
go
create table #_accrue_stage ([bigint] bigint null, [nvarchar] nvarchar(5) collate Latin1_General_BIN2 null, [money] money null, [float] float null, [datetime] datetime null, [datetimeoffset] datetimeoffset(7) null, [image] varbinary(max) null, [xml] nvarchar(max) null)
go
create index accrue_key on #_accrue_stage ([nvarchar])
go
update t set _accrue_fault = concat(N'[', '"', string_escape(t.[xml], 'json'), '"', N']') from #_accrue_stage as t where 1 = 1 and [xml] is not null and try_convert(xml, [xml], 1) is null
go
update #_accrue_stage set [xml] = cast(try_convert(xml, [xml], 1) as nvarchar(max)) where _accrue_fault is null
go
set identity_insert [dbo].[Order Details] on; insert into [dbo].[Order Details] ([bigint]) select row_number() over (order by (select null)) from #_accrue_stage; set identity_insert [dbo].[Order Details] off
go
update t set [money] = s.[money] from [dbo].[Order Details] as t, #_accrue_stage as s where (case when ((cast(t.[nvarchar] as nvarchar(max)) + N'.') collate Latin1_General_BIN2) = ((cast(s.[nvarchar] as nvarchar(max)) + N'.') collate Latin1_General_BIN2) or ((cast(t.[nvarchar] as nvarchar(max)) + N'.') collate Latin1_General_BIN2) is null and ((cast(s.[nvarchar] as nvarchar(max)) + N'.') collate Latin1_General_BIN2) is null then 0 else 1 end = 1)
go
delete t from [dbo].[Order Details] as t where exists (select 1 from (values ((cast(N'' as nvarchar(max)) + N'a''\' + N'
'), 1.5000, cast(1e-1 as float), cast(cast('2024-01-01 10:00:00.007000' as datetime2(3)) as datetime))) as _accrue_keys (_accrue_0, _accrue_1, _accrue_2, _accrue_3) where (((t.[nvarchar] = _accrue_0 collate Latin1_General_BIN2 and ((cast(t.[nvarchar] as nvarchar(max)) + N'.') collate Latin1_General_BIN2) = ((cast(_accrue_0 as nvarchar(max)) + N'.') collate Latin1_General_BIN2)) and (t.[money] = _accrue_1)) and ((t.[float] = _accrue_2) and (t.[datetime] = _accrue_3))))
go
select count_big(*), sum(cast(cast(cast(hashbytes('SHA2_256', concat(cast(N'' as nvarchar(max)), t.[bigint], ',', datalength(cast(t.[nvarchar] as nvarchar(max))), ':', cast(t.[nvarchar] as nvarchar(max)) collate Latin1_General_BIN2, cast(t.[money] as decimal(19,4)), ',', convert(varchar(30), t.[float], 3), ',', cast(t.[datetime] as datetime2(3)), ',', cast(switchoffset(t.[datetimeoffset], '+00:00') as datetime2), ',', convert(varchar(max), cast(t.[image] as varbinary(max)), 1), ',', datalength(cast(t.[xml] as nvarchar(max))), ':', cast(t.[xml] as nvarchar(max)) collate Latin1_General_BIN2)) as binary(8)) as bigint) as decimal(38,0))) from [dbo].[Order Details] as t
go
select cast(dateadd(second, case when cast(switchoffset(t.[datetimeoffset], '+00:00') as datetime2) < '0001-01-02' or cast(switchoffset(t.[datetimeoffset], '+00:00') as datetime2) >= '9999-12-31' then 0 when cast(switchoffset(t.[datetimeoffset], '+00:00') as datetime2) < '1919-12-31 18:18:44' then 20476 when cast(switchoffset(t.[datetimeoffset], '+00:00') as datetime2) < '1985-12-31 18:30:00' then 19800 when cast(switchoffset(t.[datetimeoffset], '+00:00') as datetime2) < '2038-01-19 03:14:07' then 20700 else 20700 end, cast(switchoffset(t.[datetimeoffset], '+00:00') as datetime2)) as date), dateadd(second, case when cast(t.[datetime] as datetime2(3)) < '0001-01-02' or cast(t.[datetime] as datetime2(3)) >= '9999-12-31' then 0 when cast(t.[datetime] as datetime2(3)) < '1920-01-01 00:00:00' then -20476 when cast(t.[datetime] as datetime2(3)) < '1986-01-01 00:15:00' then -19800 when cast(t.[datetime] as datetime2(3)) < '2038-01-19 08:59:07' then -20700 else -20700 end, cast(t.[datetime] as datetime2(3))) from [dbo].[Order Details] as t
go
with a (x) as (select 1), b as (select x from a)
select top (5) * from (/* query */
 select x from b order by x 
offset 0 rows fetch next 9223372036854775807 rows only 
) as q
option (maxrecursion 0)
go
select top (5) * from (/* query */
select  1 as x order by x
offset 0 rows fetch next 9223372036854775807 rows only 
) as q
go
