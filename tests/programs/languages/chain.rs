mod shop {
    pub struct Cart(pub u64);

    extern "C" {
        fn clock() -> i64;
    }

    #[inline(never)]
    fn inner(milliseconds: u64) -> u64 {
        let mut total = 0;
        while unsafe { clock() } < milliseconds as i64 * 1000 {
            for i in 0..500_000 {
                unsafe { std::ptr::write_volatile(&mut total, i) };
            }
        }
        total
    }

    impl Cart {
        #[inline(never)]
        fn middle(&self) -> u64 {
            inner(self.0) + 1
        }
    }

    #[inline(never)]
    pub fn outer(cart: Cart) -> u64 {
        cart.middle() + 1
    }
}

fn main() {
    let milliseconds = std::env::args().nth(1).unwrap().parse().unwrap();
    std::process::exit((shop::outer(shop::Cart(milliseconds)) == 0) as i32);
}
