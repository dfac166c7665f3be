public class Chain {
    static volatile int total;

    static void inner() {
        int sum = 0;
        for (int i = 0; i < 20000; i++) sum += i ^ sum;
        total = sum;
    }

    static void middle() {
        inner();
    }

    static void outer() {
        middle();
    }

    /** A JVM writes its map only when it is asked to. */
    static void writePerfMap() throws Exception {
        String pid = Long.toString(ProcessHandle.current().pid());
        String jcmd = System.getProperty("java.home") + "/bin/jcmd";
        new ProcessBuilder(jcmd, pid, "Compiler.perfmap").start().waitFor();
    }

    public static void main(String[] arguments) throws Exception {
        long rounds = Long.parseLong(arguments[0]) * 80;
        for (int i = 0; i < 6000; i++) outer();
        if (Boolean.getBoolean("perfmap")) writePerfMap();
        for (long i = 0; i < rounds; i++) outer();
        System.in.read();
    }
}
