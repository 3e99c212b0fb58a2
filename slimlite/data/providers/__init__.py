"""`slim.data`: datasets of record files, and the providers that read them through queues."""
