-- Made-up data: 40 shops that buy 8 products, with 847 orders over the past year.
begin;
create table customers (id integer primary key, name text not null, city text, country text);
create table products (id integer primary key, name text not null, price decimal(8,2) not null);
create table orders (
    id integer primary key,
    customer_id integer not null references customers,
    product_id integer not null references products,
    quantity integer not null,
    unit_price decimal(8,2) not null,
    status text not null,
    placed_at timestamp not null
);

insert into customers (name, city, country)
select kinds.column1 || ' ' || places.column1, places.column1, places.column2
from (values ('Cafetería'), ('Panadería'), ('Mercado'), ('Hotel'), ('Bodega')) as kinds,
    (values ('Tegucigalpa', 'Honduras'), ('Copán', 'Honduras'), ('Mérida', 'México'), ('Cusco', 'Perú'),
        ('Medellín', 'Colombia'), ('A Coruña', 'España'), ('León', 'Nicaragua'), ('Córdoba', 'Argentina')) as places;

insert into products (name, price) values
    ('Café', 9.80), ('Cacao', 7.25), ('Miel', 12.00), ('Vainilla', 18.50),
    ('Canela', 4.15), ('Azúcar', 2.40), ('Té', 6.35), ('Cardamomo', 21.90);

with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < 847)
insert into orders
select n, n * 7 % 40 + 1, products.id, n * n % 11 + 1, price, 'shipped', datetime('now', ((n - 848) * 10) || ' hours')
from numbers join products on products.id = n * 5 % 8 + 1;
commit;
