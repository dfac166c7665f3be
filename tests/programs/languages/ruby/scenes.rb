# scenes.rb SCENE...: things that a service does, each in methods of its own.
# A comment that is one word in brackets marks a line that a test looks for.

def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin(seconds)
  stop = cpu_time + seconds
  "ab".*(9000).count("a") while cpu_time < stop # [spin]
end

module Shop
  class Cart
    def total(seconds)
      "a" =~ /a/ # moves the method's entry into the object that holds $~
      spin(seconds) # [total]
    end

    def self.через_c(seconds)
      [seconds].sort_by { new.total(_1) } # [through]
    end
  end
end

def steady = Shop::Cart.через_c(0.3) # [steady]
def in_thread = Thread.new { steady }.join
def fibre = spin(0.1) # [fibre]
def in_fiber = Fiber.new { fibre }.resume # [in_fiber]
def in_child = Process.wait(fork { steady; exit!(0) })
def nap = sleep(0.1) # [nap]
def touch = "x" * (1 << 26) # [touch]
def descend(depth = 900) = depth.zero? ? spin(0.1) : descend(depth - 1)

def crash
  trap("SYS", "SYSTEM_DEFAULT")
  Process.kill("SYS", Process.pid); sleep 5 # [crash]
end

# Line 1000 * N of this method calls spin, for N from 1 to 3, each in another part of the line table.
eval("def long(x = 0)#{[0, 30, 400].map { |n| "\nx += 1" * n + "\n" * (1000 - n) + 'spin(0.03)' }.join}\nend",
     binding, "long.rb", 0)

def collect
  junk = Array.new(300_000) { [] }
  stop = cpu_time + 0.2
  GC.start while cpu_time < stop
  junk
end

def starve(hogging) = (Thread.pass until hogging.empty?)
def doze(queue) = queue.pop
def hog(seconds) = spin(seconds)

def contend(seconds = 0.4)
  hogging = [true]
  queue = Queue.new
  threads = [Thread.new { starve(hogging) }, Thread.new { doze(queue) }]
  sleep 0.01
  hog(seconds)
  queue << hogging.clear
  threads.each(&:join)
end

def contend_for_ever
  Thread.current.priority = 3 # for slices of 800 ms
  2.times { Thread.new { starve([true]) } }
  hog(1000)
end

def hang = sleep # [hang]
def visit = hang # [visit]

def linger
  Thread.new { visit }
  puts "ready"
  $stdout.flush
  $stdin.read
end

def add(sum, step) = sum + step * 3 % 7
def count(sum = 0, step = 0) = (sum = add(sum, step += 1) while step < 2000) # [count]

def compute
  stop = cpu_time + 0.4
  [1].sort_by { count } while cpu_time < stop # [compute]
end

ARGV.each { send(_1) } # [main]
