"""The API's resources, shared by the workflows that make them and the client that reads them."""
