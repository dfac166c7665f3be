import java.util.function.IntUnaryOperator;

/** Churn's template. */
public class G00000 implements Runnable {
    static volatile int sink;

    static int spin(int sum) {
        for (int i = 0; i < 500; i++) sum += i ^ sum;
        return sum;
    }

    public void run() {
        IntUnaryOperator step = each -> spin(each);
        for (int i = 0; i < 1000; i++) sink = step.applyAsInt(i);
    }
}
