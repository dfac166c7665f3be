# churn.rb SECONDS LOG: makes, runs and drops methods, blocks and classes as fast as it can.
#
# Each round's names end in its number, and have the same length, so that they take the addresses of
# the last round's. LOG gets the time at which each round began. A comment says what its line calls.
# Now and then the heap is compacted, under a deep stack.

SOURCE = <<~RUBY
  class Thing_N
    def leaf_N(value) = value + 1
    def each_N = yield(leaf_N(1)) # leaf blocks
    def make_N(step) = ->(value) { leaf_N(value) + step } # leaf make
    def call_N(closure) = closure.call(4) # make
    def blocks_N = each_N { [6, 7].max_by { leaf_N(_1) } } # each blocks leaf
    def work_N
      closure = make_N(5) # make
      call_N(closure) # call
      blocks_N # blocks
    end
    def descend_N(depth, compacts)
      return descend_N(depth - 1, compacts) if depth > 0 # descend
      GC.compact if compacts
      200.times { work_N } # work descend
    end
  end
RUBY
DEPTH = 16
SHIFTS = 7 # a round's source starts with its number modulo this of empty lines

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

def run(number)
  suffix = format("_%06d", number)
  eval("\n" * (number % SHIFTS) + SOURCE.gsub("_N", suffix), TOPLEVEL_BINDING, "round#{suffix}.rb")
  Object.send(:remove_const, "Thing#{suffix}").new.send("descend#{suffix}", DEPTH, number % 100 == 9)
end

starts = []
while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < ARGV[0].to_f
  starts << now
  run(starts.size - 1)
  GC.start(full_mark: false) if starts.size % 4 == 0
end
File.write(ARGV[1], [*starts, now].join(" "))
