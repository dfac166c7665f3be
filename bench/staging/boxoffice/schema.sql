create database office;
use office;
create table shows (id int primary key, title text, sold int);
insert into shows select seq, md5(seq), 0 from seq_0_to_19;
create table seats (id int primary key, block int, price int, key by_block (block));
insert into seats select seq, seq div 20, seq mod 90 from seq_0_to_299999;
