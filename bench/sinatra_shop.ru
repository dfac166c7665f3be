# A Sinatra site in one file, with the usual middleware, JSON and templates.
require "json"
require "sinatra/base"

Item = Struct.new(:name, :price)

class Shop < Sinatra::Base
  STOCK = JSON.generate(Array.new(80) { { name: "item #{_1}", price: _1 } })

  enable :sessions
  use Rack::Deflater
  use Rack::ETag
  template(:basket) do
    "<% items.each do |item| %><li><%= Rack::Utils.escape_html(item.name.capitalize) %> " \
      "<%= item.price %></li><% end %><%= total %>"
  end

  def find_items
    Array.new(4) { JSON.parse(STOCK) }.last.map { Item.new(*_1.values) }.sort_by(&:name)
  end

  def best_discount(items) = items.map { |a| items.map { |b| a.price * b.price % 97 }.max }.max
  def render_page(items, total) = erb(:basket, locals: { items: items, total: total })

  def basket
    items = find_items
    render_page(items, best_discount(items))
  end

  get("/") { basket }
end

run Shop
