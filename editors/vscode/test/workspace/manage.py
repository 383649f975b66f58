from django.conf import settings
from django.core.management import execute_from_command_line
from django.shortcuts import render
from django.urls import path

urlpatterns = [path("", lambda request: render(request, "greeting.html", {"guest": "Django"}))]
templates = {"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": ["templates"]}
settings.configure(DEBUG=True, ROOT_URLCONF=__name__, TEMPLATES=[templates])
execute_from_command_line()
