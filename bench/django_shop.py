"""A Django site in one file, with the usual middleware, the ORM and templates."""
# mypy: ignore-errors
# Django is installed only for the benchmark, so its types are unknown here.
import django
from django.conf import settings

settings.configure(
    ROOT_URLCONF=__name__, SECRET_KEY="benchmark", ALLOWED_HOSTS=["*"],
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
    SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.gzip.GZipMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.middleware.clickjacking.XFrameOptionsMiddleware",
    ])
django.setup()

# These need the settings.
from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.http import HttpRequest, HttpResponse  # noqa: E402
from django.template import engines  # noqa: E402
from django.urls import path  # noqa: E402

PAGE = engines["django"].from_string(
    "{% for item in items %}<li>{% if item.price %}{{ item.name|title }} {{ item.price }}"
    "{% endif %}</li>{% endfor %}{{ total }}")


class Item(models.Model):
    name = models.CharField(max_length=40)
    price = models.IntegerField()

    class Meta:
        app_label = "shop"


def find_items() -> list[Item]:
    return [Item.objects.get(name=f"item {number}") for number in range(10)] + list(
        Item.objects.filter(price__gt=20).order_by("name"))


def best_discount(items: list[Item]) -> int:
    return max(a.price * b.price % 97 for a in items for b in items for _ in range(3))


def render_page(items: list[Item], total: int) -> str:
    return str(PAGE.render({"items": items, "total": total}))


def basket(request: HttpRequest) -> HttpResponse:
    items = find_items()
    return HttpResponse(render_page(items, best_discount(items)))


with connection.schema_editor() as editor:
    editor.create_model(Item)
Item.objects.bulk_create(Item(name=f"item {number}", price=number) for number in range(80))
urlpatterns = [path("", basket)]
application = get_wsgi_application()
