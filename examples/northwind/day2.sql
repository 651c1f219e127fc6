-- 8 May: the customer who moved orders again, a quantity is corrected, and a product is renamed.
insert into orders (order_id, customer_id, order_date) values (11079, 'ALFKI', '1998-05-09');
insert into order_details values (11079, 1, 18, 3, 0);
update order_details set quantity = 12 where order_id = 11078 and product_id = 1;
update products set product_name = 'Chai tea' where product_id = 1;
