package shop;

import java.lang.reflect.Method;
import java.security.MessageDigest;
import java.util.function.IntUnaryOperator;
import java.util.zip.Adler32;
import java.util.zip.Deflater;

/** A steady program that passes through each kind of frame. It runs for MILLISECONDS, and may then idle. */
public class Shop {
    static volatile int sink;
    static volatile int loopLength = 20000;
    static volatile Object kept;
    static final byte[] FROM = new byte[8192], TO = new byte[8192];
    static final Deflater DEFLATER = new Deflater(1);
    static final Item[] ITEMS = {new Book(), new Pen(), new Lamp()};

    interface Item { int price(int count); }
    static class Book implements Item { public int price(int count) { return count * 3; } }
    static class Pen implements Item { public int price(int count) { return count + 7; } }
    static class Lamp implements Item { public int price(int count) { return count ^ 9; } }

    static void inner() {
        int sum = 0;
        for (int i = 0, n = loopLength; i < n; i++) sum += i ^ sum; // in inner
        sink = sum;
    }

    static void middle() {
        inner(); // in middle
    }

    static void outer() {
        middle(); // in outer
    }

    /** Tiny methods behind a table: mostly prologues, epilogues and dispatch. */
    static void dispatch() {
        int sum = 0;
        for (int i = 0; i < 3000; i++) sum = ITEMS[i % 3].price(sum);
        sink = sum;
    }

    static void intrinsics() throws Exception {
        for (int i = 0; i < 40; i++) System.arraycopy(FROM, i, TO, 0, 8000 - i);
        sink = MessageDigest.getInstance("SHA-256").digest(FROM)[0];
    }

    static void natives() {
        DEFLATER.reset();
        DEFLATER.setInput(FROM);
        DEFLATER.finish();
        sink = DEFLATER.deflate(TO) + (int) new Adler32().getValue();
    }

    static void allocate() {
        for (int i = 0; i < 200; i++) kept = new int[64 + i];
    }

    static void fail(int depth) {
        if (depth == 0) throw new IllegalStateException();
        fail(depth - 1);
    }

    static void exceptions() {
        try {
            fail(4);
        } catch (IllegalStateException expected) {
            sink++;
        }
    }

    public static void reflected() {
        IntUnaryOperator twice = each -> {
            for (int i = 0; i < 3000; i++) each += each >> 3 ^ i;
            return each;
        };
        sink = twice.applyAsInt(sink);
    }

    static void round(Method reflected) throws Exception {
        outer();
        dispatch();
        intrinsics();
        natives();
        allocate();
        exceptions();
        reflected.invoke(null);
    }

    public static void main(String[] arguments) throws Exception {
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000;
        Method reflected = Shop.class.getMethod("reflected");
        while (System.nanoTime() < end) round(reflected);
        if (arguments.length > 1) Thread.sleep(Long.parseLong(arguments[1]));
    }
}
