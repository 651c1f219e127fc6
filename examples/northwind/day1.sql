-- 7 May 1998: a customer moves, and a new one places an order.
update customers set city = 'Hamburg' where customer_id = 'ALFKI';
insert into customers (customer_id, company_name, city, country) values ('COPAN', 'Café Copán', 'Copán', 'Honduras');
insert into orders (order_id, customer_id, order_date) values (11078, 'COPAN', '1998-05-08');
insert into order_details values (11078, 1, 18, 10, 0), (11078, 2, 19, 5, 0.1);
