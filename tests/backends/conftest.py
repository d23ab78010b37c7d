import pytest

from tests.backends.sites import ARCHIVES, site_of


@pytest.fixture
def opened(kind, root, make_kit):
    """Gives a toolkit on a tree of `files` on the backend `kind`, and that site."""
    sites = []

    def open_site(files, **options):
        sites.append(site := site_of(kind, root, files))
        return make_kit(site.root, backend=site.backend, **options), site

    yield open_site
    for site in sites:
        if site.kind in ARCHIVES:
            (site.backend.zip if site.kind == "zip" else site.backend.tar).close()
            site.backend.of.close()
