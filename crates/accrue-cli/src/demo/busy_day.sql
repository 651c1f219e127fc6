begin;
insert into customers (name, city, country) values ('Heladería Quito', 'Quito', 'Ecuador');
update customers set city = iif(city = 'La Ceiba', 'Tegucigalpa', 'La Ceiba') where id = 1;
update orders set status = 'cancelled' where id = (select max(id) from orders);

with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < 15)
insert into orders (customer_id, product_id, quantity, unit_price, status, placed_at)
select (select max(id) from customers) - n % 3, products.id, n, price, 'new', datetime('now')
from numbers join products on products.id = n % 8 + 1;
commit;
