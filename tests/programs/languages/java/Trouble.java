import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** Does what its argument names. */
public class Trouble {
    static final Object LOCK = new Object();
    static volatile boolean done;
    static volatile Object kept;

    static void enter() {
        synchronized (LOCK) { // waits here
            kept = LOCK;
        }
    }

    static void hold(long milliseconds) throws Exception {
        Thread waiter = new Thread(Trouble::enter, "waiter");
        synchronized (LOCK) {
            waiter.start();
            Thread.sleep(milliseconds);
        }
        waiter.join();
    }

    /** The thread "waiter" waits for "holder" until standard input ends. */
    static void holdOn() throws Exception {
        Thread holder = new Thread(() -> {
            synchronized (LOCK) {
                new Thread(Trouble::enter, "waiter").start();
                try {
                    System.out.println("holding");
                    System.in.read();
                } catch (Exception error) {
                    throw new IllegalStateException(error);
                }
            }
        }, "holder");
        holder.start();
        holder.join();
    }

    static void work() {
        while (!done) kept = LOCK;
    }

    /** Stops the thread "worker" for collections of a large heap. */
    static void collect() {
        List<Object> live = new ArrayList<>();
        for (int i = 0; i < 2000000; i++) live.add(new int[1]);
        new Thread(Trouble::work, "worker").start();
        for (int i = 0; i < 3; i++) System.gc();
        kept = live;
    }

    static void descend(int depth, CountDownLatch arrived) {
        if (depth > 0) descend(depth - 1, arrived);
        arrived.countDown();
        while (!done) java.util.concurrent.locks.LockSupport.park();
    }

    /** Stops it for dumps of deep stacks, and for no collection. */
    static void dump() throws Exception {
        CountDownLatch arrived = new CountDownLatch(10);
        for (int i = 0; i < 10; i++) {
            Thread deep = new Thread(() -> descend(4000, arrived));
            deep.setDaemon(true);
            deep.start();
        }
        arrived.await();
        new Thread(Trouble::work, "worker").start();
        Thread.sleep(20);
        for (int i = 0; i < 3; i++) Thread.getAllStackTraces();
    }

    static void touch() {
        for (int i = 0; i < 8; i++) kept = java.nio.ByteBuffer.allocateDirect(8 << 20);
    }

    static void crash() throws Exception {
        touch();
        Thread.sleep(150);
        Thread.sleep(700); // a JVM that has gone has only the names that were read before
        Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Object unsafe = field.get(null);
        unsafe.getClass().getMethod("putAddress", long.class, long.class).invoke(unsafe, 8L, 0L);
    }

    public static void main(String[] arguments) throws Exception {
        Thread.sleep(300); // a recorder reads libjvm.so meanwhile
        switch (arguments[0]) {
            case "hold": hold(400); break;
            case "hold-on": holdOn(); break;
            case "collect": collect(); break;
            case "dump": dump(); break;
            default: crash();
        }
        done = true;
        Thread.sleep(300);
    }
}
