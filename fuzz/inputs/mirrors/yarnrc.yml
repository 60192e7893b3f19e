npmRegistryServer: "https://me:pw@a.test"
npmScopes:
  acme:
    npmRegistryServer: https://b.test
    npmAuthToken: abc
:sources:
- https://a.test/gems
