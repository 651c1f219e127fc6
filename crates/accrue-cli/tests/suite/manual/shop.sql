-- The tables that the manual's examples read. It is run on PostgreSQL and on SQLite.
create table customers (id int primary key, name text, city text, country text);
insert into customers values (1, 'Ana', 'Tegucigalpa', 'Honduras'), (2, 'Bo', null, 'Sweden');

create table orders (id int primary key, customer_id int, created_at timestamp, total decimal(10,2));
insert into orders values (1, 1, '2026-03-31 10:00:00', 12.50), (2, 2, '2026-04-01 09:00:00', 8.25);

create table fact_orders (id int primary key, customer_id int, order_date date);
insert into fact_orders values (1, 1, '2026-03-31'), (2, 3, '2026-04-01');

create table sales (id int primary key, sold_at date, amount decimal(10,2));
insert into sales values (1, '2026-03-31', 12.50), (2, '2026-04-01', 8.25);

create table lines (id int primary key, "Product Name" text, city text, country text, price decimal(10,2), quantity int, ordered_at date);
insert into lines values (1, ' tea ', 'Lund', 'Sweden', 2.50, 120, '2026-03-31');

create table "dbo.Customers" ("CustomerID" text primary key, "CompanyName" text, "City" text, "Country" text);
insert into "dbo.Customers" values ('ALFKI', 'Alfreds', 'Berlin', 'Germany');
