from django.utils.translation import gettext_lazy as _

from memgov.console.frame.pages import TenantPage


class Overview(TenantPage):
    template_name = "console/frame/page.html"
    title = _("Overview")
