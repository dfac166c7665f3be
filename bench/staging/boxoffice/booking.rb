# Sells seats. A file in switches/ turns a fault on.
require "connection_pool"
require "mysql2"
require "net/http"
require "sinatra/base"

POOL = ConnectionPool.new(size: 3, timeout: 10) do
  Mysql2::Client.new(host: ENV["LEDGER"], username: "root", database: "office")
end
TOKEN = Mutex.new
LOG = File.open("booking.fifo", "w").tap { |log| log.sync = true }
SEEN = []

def on?(switch) = File.exist?("switches/#{switch}")

def refresh_token(ms)
  TOKEN.synchronize { Net::HTTP.get(ENV["PARTNER"], "/#{ms}") }
end

def export_attendees(ms)
  POOL.with do |db|
    db.query("select * from shows")
    Net::HTTP.get(ENV["PARTNER"], "/#{ms}")
  end
end

def trim_heap
  3.times { GC.start }
end

def find_duplicate
  SEEN.concat(Array.new(1800) { rand(1 << 30) })
  SEEN.count { |each| each % 1000 == 7 }
end

def log_request(env)
  LOG.puts(env.inspect[0, 1000])
end

def locate_payments
  Addrinfo.getaddrinfo("payments.office.test", 80, :INET, :STREAM).first.ip_address
end

def sell_seat
  Net::HTTP.get_response(locate_payments, "/payments/charge").value
  POOL.with { |db| db.query("update shows set sold = sold + 1 where id = #{rand(20)}") }
end

def list_shows
  POOL.with { |db| db.query("select * from shows").map { |show| show["title"] }.join("\n") }
end

class Booking < Sinatra::Base
  before do
    TOKEN.synchronize { nil }
    log_request(env)
    trim_heap if on?("trim-heap")
    on?("duplicates") ? find_duplicate : SEEN.clear
  end

  get("/booking/shows") { list_shows }
  get("/booking/buy") { sell_seat.to_s }
  get("/booking/token/:ms") { |ms| refresh_token(ms.to_i) }
  get("/booking/export/:ms") { |ms| export_attendees(ms.to_i) }
end
