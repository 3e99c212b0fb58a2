"""Input through queues: readers, producers, batching, and the threads that drive them."""
