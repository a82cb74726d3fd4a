import { useJson } from "./hooks.js";

export default function Reviews() {
  const reviews = useJson("/api/reviews", []);
  return reviews.map((review) => (
    <blockquote key={review.author}>
      <p>{review.text}</p>
      <cite>{review.author}</cite>
    </blockquote>
  ));
}
